package parity

import "math/rand/v2"

// dice is the only source of chance, so a seed repeats a whole trial.
type dice struct {
	*rand.Rand
	// appetite scales how often each feature appears in this trial. Leaving many
	// out and exaggerating a few reaches rules that an even mix would hide behind
	// the filters that run earlier.
	appetite map[string]float64
}

func newDice(seed uint64) dice {
	return dice{rand.New(rand.NewPCG(seed, 0)), map[string]float64{}}
}

func (d dice) chance(p float64) bool { return d.Float64() < p }

// uses is chance, scaled by the trial's appetite for the feature.
func (d dice) uses(feature string, p float64) bool {
	scale, known := d.appetite[feature]
	if !known {
		scale = pick(d, 0, 0, 0.5, 1, 1, 3)
		d.appetite[feature] = scale
	}
	return d.chance(p * scale)
}

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// maybe is nil, or with probability p one of the choices.
func maybe[T any](d dice, p float64, choices ...T) *T {
	if !d.chance(p) {
		return nil
	}
	return new(pick(d, choices...))
}

// distinct draws between least and most of the choices, in random order.
func distinct[T any](d dice, least, most int, choices ...T) []T {
	var drawn []T
	for _, i := range d.Perm(len(choices))[:d.between(least, min(most, len(choices)))] {
		drawn = append(drawn, choices[i])
	}
	return drawn
}

func several[T any](d dice, least, most int, draw func() T) []T {
	var drawn []T
	for range d.between(least, most) {
		drawn = append(drawn, draw())
	}
	return drawn
}
