package engine

import "context"

// PlaceAnywhere is Place without scoring, for a caller to whom any feasible node will do.
func (s Simulator) PlaceAnywhere(ctx context.Context, q Query) (ScheduleResult, error) {
	return decide(ctx, s.engine, q, func(c *cycle) ScheduleResult {
		first, found := c.Feasible.First()
		if !found || c.checkScoredSelectors() != nil {
			return c.place()
		}
		feasible := c.Feasible.Len()
		c.Feasible = c.Set()
		c.Feasible.Add(first)
		unscored := *c.profile
		unscored.Scorers = nil
		c.profile = &unscored
		result := c.place()
		result.Feasible = feasible
		return result
	})
}
