package wake

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth-sched/berth/clientshim/internal/link"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// maxQuestionSize keeps a message within what the service accepts, however long the pods' names.
const maxQuestionSize = 10_000

// question is the pods of one call: groups that the same rules refused, all of one profile.
type question struct {
	groups [][]*parked
	size   int
}

// questionsAbout shares out pods, which come cohort by cohort.
func questionsAbout(pods []*parked) (questions []*question) {
	open := map[string]*question{}
	for len(pods) > 0 {
		first := pods[0]
		q := open[first.Profile]
		if q == nil || q.size == maxQuestionSize {
			q = &question{}
			open[first.Profile], questions = q, append(questions, q)
		}
		group := pods[:min(len(pods), maxQuestionSize-q.size)]
		if end := slices.IndexFunc(group, func(p *parked) bool { return p.cohort != first.cohort }); end >= 0 {
			group = group[:end]
		}
		q.groups, q.size, pods = append(q.groups, group), q.size+len(group), pods[len(group):]
	}
	return questions
}

// ask puts each event to the service, with all the pods that it may concern.
func (w *Waker) ask(ctx context.Context) {
	recheck := time.NewTicker(time.Second)
	defer recheck.Stop()
	for {
		select {
		case <-w.signal:
			change, questions := w.nextEvent()
			for _, q := range questions {
				w.askAbout(change, q)
			}
		case <-recheck.C:
			w.recheck()
		case <-ctx.Done():
			return
		}
	}
}

func (w *Waker) askAbout(change Change, q *question) {
	req := &berthv1.ShouldRequeueRequest{
		Profile: q.groups[0][0].Profile,
		Event:   &berthv1.Event{Old: link.EncodeObject(change.Kind, change.Old), New: link.EncodeObject(change.Kind, change.New)},
	}
	for _, group := range q.groups {
		names := make([]string, len(group))
		for i, p := range group {
			names[i] = p.name
		}
		req.Groups = append(req.Groups, &berthv1.RefusedGroup{Pods: strings.Join(names, " "), RejectedBy: group[0].Rules})
	}
	resp, _ := w.Link.Call(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_ShouldRequeue{ShouldRequeue: req}}, link.AllKinds)
	answers := resp.GetShouldRequeue().GetGroups()

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, group := range q.groups {
		answered := len(answers) == len(q.groups) && len(answers[i].GetRequeue()) == len(group)
		for j, p := range group {
			if !answered {
				w.unanswered(p)
			} else if answers[i].GetRequeue()[j] {
				w.wake(p, Event)
			}
		}
	}
}
