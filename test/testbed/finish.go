package testbed

import "log"

// Finish ends a cluster that a package's tests shared, and keeps its logs if they
// failed. It takes their exit code and returns the process's.
func (c *Cluster) Finish(code int) int {
	if code != 0 {
		c.Stop()
		log.Printf("Logs are in %s", c.Dir)
		return code
	}
	if err := c.Remove(); err != nil {
		log.Print(err)
		return 1
	}
	return 0
}
