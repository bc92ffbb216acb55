package simulation

import (
	"iter"
	"slices"
)

// mix has a count for each model.
type mix []int

func (m mix) total() (total int) {
	for _, count := range m {
		total += count
	}
	return total
}

func (m mix) with(model, count int) mix {
	changed := slices.Clone(m)
	changed[model] = count
	return changed
}

// eachAlone yields the mixes of one node fewer that have only one model.
func eachAlone(counts mix) iter.Seq[mix] {
	return func(yield func(mix) bool) {
		for model := range counts {
			if counts.total() == 0 || !yield(make(mix, len(counts)).with(model, counts.total()-1)) {
				return
			}
		}
	}
}

// exchanges yields mixes of one node fewer, in which some copies give way to those of one model:
// all, half or two of another's, or one each of two others.
func exchanges(counts mix) iter.Seq[mix] {
	return func(yield func(mix) bool) {
		for from, count := range counts {
			for to := range counts {
				if to == from || count == 0 {
					continue
				}
				for _, moved := range []int{count, count / 2, 2} {
					if moved >= 2 && moved <= count && !yield(counts.with(from, count-moved).with(to, counts[to]+moved-1)) {
						return
					}
				}
				swapped := counts.with(from, count-1).with(to, counts[to]+1)
				for other := from + 1; other < len(counts); other++ {
					if other != to && counts[other] > 0 && !yield(swapped.with(other, counts[other]-1)) {
						return
					}
				}
			}
		}
	}
}

// mixesOf yields every way to share total among models, starting with all for the first.
func mixesOf(total, models int) iter.Seq[mix] {
	return func(yield func(mix) bool) {
		if models == 1 {
			yield(mix{total})
			return
		}
		for first := total; first >= 0; first-- {
			for rest := range mixesOf(total-first, models-1) {
				if !yield(append(mix{first}, rest...)) {
					return
				}
			}
		}
	}
}
