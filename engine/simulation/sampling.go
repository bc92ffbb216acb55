package simulation

import "context"

// maxFullTrials is how many trials of one sort may each be all that an ordinary simulation is.
const maxFullTrials = 20

// sampling lets a search of very many trials spend less on each.
type sampling struct {
	// budget is the work that other orders may take.
	budget int
	// hurried says to try no other order after a run that is roomy.
	hurried bool
	// rivals counts the pending pods that could take room.
	rivals int
	// unscored lets a pod take any node that fits, unless it has volumes.
	unscored bool
	// brief leaves out warnings that are costly to find.
	brief bool
}

// isRoomy reports whether all went well, and each pod had more nodes to choose from than all
// the others could take. Neither scores nor the order of arrival then have much say.
func (r *run) isRoomy() bool {
	contested := r.order.guesses+len(r.shortfalls)+len(r.victims) > 0
	return !contested && r.fewestFeasible > r.arrivals+r.sampling.rivals+len(r.drained) && r.failure() == nil
}

// expectTrials divides the work on other orders among the trials, if there are very many.
func (s *search) expectTrials(ctx context.Context, count int) error {
	s.base.sampling.brief = true
	if count <= maxFullTrials {
		return nil
	}
	rivals, err := s.base.newRun(&s.request, &order{}).competitors(ctx)
	s.base.sampling.budget = workBudget * maxFullTrials / count
	s.base.sampling.hurried = true
	s.base.sampling.rivals = len(rivals)
	return err
}

// tryOneOfMany is try, but in a hurry it hands over a run without scores if that is roomy.
func (s *search) tryOneOfMany(ctx context.Context, req *Request, use func(usual *run) error) error {
	if !s.base.sampling.hurried {
		return s.try(ctx, req, use)
	}
	roomy := false
	s.base.sampling.unscored = true
	err := s.try(ctx, req, func(usual *run) error {
		roomy = usual.isRoomy()
		if !roomy {
			s.trials-- // it is made again
			return nil
		}
		return use(usual)
	})
	s.base.sampling.unscored = false
	if roomy || err != nil {
		return err
	}
	return s.try(ctx, req, use)
}
