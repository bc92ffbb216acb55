package simulation

import "cmp"

// maxEstimates is how many steps of narrow go by estimates. The rest halve the range.
const maxEstimates = 8

// narrow returns a number that works, next to one that does not. good works, and bad is taken not to.
// It starts at guess. lackAt says how many pods a number leaves lacking, and none if it works.
//
// Each trial is a whole simulation, so it estimates where the lack ends from how fast it has fallen.
func narrow(bad, good, guess int, lackAt func(int) (int, error)) (int, error) {
	direction := cmp.Compare(good, bad)
	// badLack is zero until bad has been tried.
	badLack := 0
	stride := 1
	for step := 0; (good-bad)*direction > 1; step++ {
		if step >= maxEstimates {
			guess = (good + bad) / 2
		}
		at := min(max(guess, min(good, bad)+1), max(good, bad)-1)
		lack, err := lackAt(at)
		if err != nil {
			return 0, err
		}
		if lack == 0 {
			// An estimate is often right, so its neighbour comes next, and then numbers further off.
			good = at
			guess = good - direction*min(stride, (good-bad)*direction/2)
			stride *= 8
			continue
		}
		guess = (good + at) / 2
		if lack < badLack {
			guess = at + direction*stepsToEnd(lack, badLack-lack, (at-bad)*direction)
			stride = 1
		}
		bad = at
		badLack = lack
	}
	return good, nil
}

// fewestThatWork is narrow from good, which may be the answer already, down to zero.
func fewestThatWork(good int, lackAt func(int) (int, error)) (int, error) {
	if good == 0 {
		return 0, nil
	}
	lack, err := lackAt(good - 1)
	if err != nil || lack > 0 {
		return good, err
	}
	// What the first one gains gives an estimate.
	none, err := lackAt(0)
	if err != nil || none == 0 {
		return 0, err
	}
	one, err := lackAt(1)
	if err != nil || one == 0 {
		return 1, err
	}
	guess := good / 2
	if one < none {
		guess = 1 + stepsToEnd(one, none-one, 1)
	}
	return narrow(1, good-1, guess, lackAt)
}

// stepsToEnd is how many more steps end a lack that fell by gain in the last ones.
func stepsToEnd(lack, gain, steps int) int { return (lack*steps + gain - 1) / gain }
