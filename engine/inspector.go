package engine

// Inspector answers the questions behind Berth's own reports: the list of pending
// pods, the map of nodes, and reviews of kube-scheduler's decisions.
type Inspector struct{ engine *Engine }

// Inspector returns the engine's calls for reports.
func (e *Engine) Inspector() Inspector { return Inspector{e} }
