package dynamicresources

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// shortage is an alternative that lacks devices: on one node, or on every node.
type shortage struct {
	*requestCount
	census     *devices.Census
	needs      int
	everywhere bool
}

// finding blames the first stage that leaves too few devices.
func (s shortage) finding(holders holders) rule.Finding {
	f := rule.Finding{Subject: s.DeviceClassName, WholePod: s.everywhere}
	left := s.census.Left
	short := func(stage devices.Stage) bool {
		if s.everywhere {
			return left[stage] == 0
		}
		return left[stage] < s.needs
	}
	switch {
	case len(s.census.Faults) > 0 && short(devices.Published):
		s.faultyPool(&f)
	case left[devices.Selected] == 0:
		s.noMatch(&f)
	case s.mostOnOneNode(devices.Selected) < s.needs:
		s.tooFew(&f)
	case short(devices.Tolerated):
		s.tainted(&f)
	case short(devices.WithinCapacity) && !short(devices.WithinCounters):
		f.Cause = causeCapacity
		f.Text = s.pick("no "+s.kind(1)+" has the capacity that the pod requests left",
			fmt.Sprintf("has %d %s with enough capacity left, and the pod needs %d",
				s.census.Available(), s.kind(s.census.Available()), s.needs))
		f.Changes = rule.Advise("request less capacity%s", prose.If(holders.text != "", ", or wait for "+holders.text))
	default:
		s.allocated(&f, holders)
	}
	return f
}

// pick returns the text about every node, or the one that follows a node's name.
func (s shortage) pick(everywhere, onNode string) string {
	if s.everywhere {
		return everywhere
	}
	return onNode
}

// kind names count of the devices that the alternative selects, without the number.
func (s shortage) kind(count int) string {
	matching := prose.If(len(s.Selectors) > 0, "matching ")
	return fmt.Sprintf("%sdevice%s of class %s", matching, prose.If(count != 1, "s"), s.DeviceClassName)
}

func (s shortage) mostOnOneNode(stage devices.Stage) (most int) {
	if !s.everywhere {
		return s.census.Left[stage]
	}
	for _, census := range s.byNode {
		most = max(most, census.Left[stage])
	}
	return most
}

func (s shortage) faultyPool(f *rule.Finding) {
	fault := s.census.Faults[0]
	f.Cause = causeFaultyPool
	f.Subject = fault.Pool.Driver
	f.Text = s.pick(fault.String(), "has no use of its devices, since "+fault.String())
	f.Changes = rule.Advise("check driver %s, which publishes the pool's ResourceSlices", fault.Pool.Driver)
}

func (s shortage) noMatch(f *rule.Finding) {
	f.Cause = causeNoMatch
	at := slices.Index(s.census.BySelector, 0)
	if s.census.Total == 0 || at < s.ClassSelectors {
		f.Text = s.pick("no node has a", "has no") + " device of class " + s.DeviceClassName
		f.Objects = []rule.Ref{refTo(kinds.DeviceClass, "", s.DeviceClassName)}
		f.Changes = rule.Advise("add a node with devices of class %s, or check that their driver publishes them",
			s.DeviceClassName)
		return
	}
	selector := quote(s.AllSelectors[at])
	f.Text = s.pick(fmt.Sprintf("selector %s matches no device of class %s", selector, s.DeviceClassName),
		fmt.Sprintf("has no device of class %s that matches selector %s", s.DeviceClassName, selector))
	f.Changes = rule.Advise("correct the selector, or add a node with such devices")
}

func (s shortage) tooFew(f *rule.Finding) {
	most := s.mostOnOneNode(devices.Selected)
	f.Cause = causeTooFew
	f.Text = fmt.Sprintf("%s %d %s, and the pod needs %d",
		s.pick("no node has more than", "has only"), most, s.kind(most), s.needs)
	f.Changes = rule.Advise("request at most %s, or add a node with %d", countDevices(most), s.needs)
}

func (s shortage) tainted(f *rule.Finding) {
	var taints []string
	for _, taint := range s.census.Taints {
		text := taint.Key + prose.If(taint.Value != "", "="+taint.Value) + ":" + string(taint.Effect)
		if taint.Rule != nil {
			text += " (from DeviceTaintRule " + taint.Rule.Name + ")"
			f.Objects = append(f.Objects, rule.RefTo(taint.Rule))
		}
		taints = append(taints, text)
	}
	f.Cause = causeTainted
	f.Subject = s.census.Taints[0].Key
	f.Text = s.pick("every "+s.kind(1)+" has", "has "+s.kind(2)+" with") + " the untolerated taint " + prose.List(taints)
	f.Changes = rule.Advise("remove the taint, or tolerate it in the claim's request")
}

// allocated tells devices that are all taken from free ones that are spread too thinly.
func (s shortage) allocated(f *rule.Finding, holders holders) {
	free := s.census.Available()
	f.Cause = causeAllocated
	f.Changes = rule.Advise("add a node with devices of class %s%s", s.DeviceClassName,
		prose.If(holders.text != "", ", or free those of "+holders.text))
	selected := s.census.Left[devices.Selected]
	switch {
	case s.WantsAll():
		f.Text = s.pick("no node has all its "+s.kind(2)+" free",
			fmt.Sprintf("has only %d of its %d %s free, and the pod needs all", free, selected, s.kind(selected)))
	case !s.everywhere:
		f.Text = fmt.Sprintf("has %d of its %d %s free, and the pod needs %d", free, selected, s.kind(selected), s.needs)
	case free >= s.needs:
		f.Cause = causeFragmented
		f.Text = fmt.Sprintf("%d %s are free, but no node has %d: the most is %d",
			free, s.kind(free), s.needs, s.mostOnOneNode(devices.WithinCapacity))
	case free > 0:
		f.Text = fmt.Sprintf("the pod needs %d %s, and all nodes together have %d free", s.needs, s.kind(s.needs), free)
	case selected == 1 && s.census.Left[devices.Free] == 0:
		f.Text = "the only " + s.kind(1) + " is allocated to " + holders.text
	default:
		f.Text = fmt.Sprintf("none of the %d %s is free", selected, s.kind(selected))
	}
}
