package devices

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
)

// maxSolutions bounds what one demand remembers.
const maxSolutions = 8192

// problem is some of a node's candidates.
type problem struct {
	candidates []candidate
	// members are indexes into candidates, in order.
	members []int
}

// solution is the allocator's answer to a problem. Its positions are indexes into members.
type solution struct {
	fits  bool
	picks []pick
	// failure is the allocator's error, which has the names of allocator.go.
	failure error
}

func (p problem) eligibleFor(a *Alternative) (count int64) {
	for _, position := range p.members {
		if p.candidates[position].fits[a.index] == eligible {
			count++
		}
	}
	return count
}

// noValue stands for an attribute that a device lacks.
const noValue = -1

// valuesOf numbers the members' values of a constraint's attribute, in order of appearance.
func (p problem) valuesOf(constraint *Constraint) (values []int, count int) {
	values = make([]int, len(p.members))
	numbers := map[string]int{}
	name := constraint.Attribute()
	var text []byte
	for i, position := range p.members {
		device := p.candidates[position].Device
		attribute, found := lookUp(device, device.Attributes, name)
		if !found {
			values[i] = noValue
			continue
		}
		text = appendAttribute(text[:0], &attribute)
		number, known := numbers[string(text)]
		if !known {
			number = len(numbers)
			numbers[string(text)] = number
		}
		values[i] = number
	}
	return values, len(numbers)
}

// counterSets numbers the sets that a problem draws on, in order of appearance.
type counterSets []*counterSet

func (s *counterSets) numberOf(set *counterSet) int {
	if !slices.Contains(*s, set) {
		*s = append(*s, set)
	}
	return slices.Index(*s, set)
}

// digestOf covers all that describe shows the allocator, and so no name of a node, pool or device.
func (d *Demand) digestOf(p problem) digest {
	text := make([]byte, 0, 512)
	var sets counterSets
	for _, position := range p.members {
		c := &p.candidates[position]
		for _, f := range c.fits {
			text = append(text, byte(f))
		}
		text = append(text, c.amounts[:]...)
		text = strconv.AppendBool(text, c.shared)
		text = strconv.AppendBool(text, c.counters != nil)
		if c.counters != nil {
			for _, consumption := range c.ConsumesCounters {
				text = binary.AppendVarint(text, int64(sets.numberOf(c.counters.sets[consumption.CounterSet])))
			}
		}
		text = binary.AppendVarint(text, int64(len(c.consumed)))
		if len(c.consumed) > 0 {
			for _, name := range slices.Sorted(maps.Keys(c.consumed)) {
				amount := c.consumed[name]
				text = appendString(appendString(text, string(name)), amount.String())
			}
		}
	}
	text = binary.AppendVarint(text, noValue)
	for _, set := range sets {
		text = append(text, set.digest[:]...)
	}
	for i := range d.constraints {
		values, _ := p.valuesOf(&d.constraints[i])
		for _, value := range values {
			text = binary.AppendVarint(text, int64(value))
		}
	}
	return sha256.Sum256(binary.AppendVarint(text, int64(len(p.members))))
}

// search asks the allocator, unless it has solved a problem that is the same but for names.
func (d *Demand) search(p problem, budget *Budget) (Outcome, error) {
	key := d.digestOf(p)
	d.mu.Lock()
	solved := d.solutions[key]
	d.mu.Unlock()
	if solved == nil {
		var err error
		solved, err = d.allocate(p, budget)
		if err != nil {
			return Outcome{}, err
		}
		d.remember(key, solved)
	}
	if solved.failure != nil {
		return Outcome{Failure: p.withRealNames(solved.failure)}, nil //nolint:nilerr // It is the answer.
	}
	outcome := Outcome{Fits: solved.fits, picks: slices.Clone(solved.picks)}
	for i := range outcome.picks {
		chosen := &outcome.picks[i]
		chosen.position = p.members[chosen.position]
		chosen.device = p.candidates[chosen.position].Device
	}
	return outcome, nil
}

func (d *Demand) remember(key digest, solved *solution) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.solutions) == maxSolutions {
		clear(d.solutions)
	}
	d.solutions[key] = solved
}
