package devices

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"
)

// The bounds on what is remembered of selectors.
const (
	maxSelectors        = 256
	maxDistinctDevices  = 512 // for each selector
	maxVerdictsPerSlice = 64
)

// celFeatures only limit new expressions. Stored ones, as these are, may use everything.
var celFeatures = cel.Features{EnableConsumableCapacity: true}

// selectors holds the recently used, by expression. Their verdicts depend on no cluster.
var selectors = lru.New(maxSelectors)

// Selector is a CEL expression about one device. It is compiled when first evaluated.
type Selector struct {
	expression unique.Handle[string]
	compile    sync.Once
	program    atomic.Pointer[program]

	mu sync.RWMutex
	// byInputs holds the verdicts on devices, by all that the expression reads of them.
	byInputs map[string]verdict
}

type program struct {
	cel.CompilationResult
	// inputs is nil if the expression may read anything.
	inputs *inputs
}

// verdict is a selector's on one device.
type verdict struct {
	matches bool
	err     error
}

func selectorsOf(list []resourcev1.DeviceSelector) []*Selector {
	parsed := make([]*Selector, len(list))
	for i, entry := range list {
		expression := "" // which does not compile
		if entry.CEL != nil {
			expression = entry.CEL.Expression
		}
		known, found := selectors.Get(expression)
		if !found {
			known = &Selector{expression: unique.Make(expression), byInputs: map[string]verdict{}}
			selectors.Add(expression, known)
		}
		parsed[i] = known.(*Selector)
	}
	return parsed
}

// String is the expression.
func (s *Selector) String() string { return s.expression.Value() }

// verdictsOn judges each device of a slice, once.
func (s *Selector) verdictsOn(slice *Slice, budget *Budget) (*verdicts, error) {
	if known := slice.verdicts.find(s.expression); known != nil {
		return known, nil
	}
	if budget != nil {
		s.compile.Do(s.compileProgram)
	}
	compiled := s.program.Load()
	if compiled == nil {
		return nil, ErrNeedsBudget
	}
	found := &verdicts{expression: s.expression, matches: make([]bool, len(slice.Devices))}
	for i := range slice.Devices {
		v, err := s.judge(compiled, &slice.Devices[i], budget)
		if err != nil {
			return nil, err
		}
		found.set(i, v)
	}
	slice.verdicts.add(found)
	return found, nil
}

func (s *Selector) compileProgram() {
	result := cel.GetCompiler(celFeatures).CompileCELExpression(s.String(), cel.Options{DisableCostEstimation: true})
	compiled := &program{CompilationResult: result}
	if result.Error == nil {
		compiled.inputs = inputsOf(result.Environment, s.String())
	}
	s.program.Store(compiled)
}

// judge runs the program unless it has seen a device that is the same in all that it reads.
func (s *Selector) judge(compiled *program, device *Device, budget *Budget) (verdict, error) {
	if compiled.Error != nil {
		return verdict{err: compiled.Error}, nil
	}
	if compiled.inputs == nil {
		return compiled.run(device, budget)
	}
	key := compiled.inputs.appendValues(make([]byte, 0, 128), device)
	s.mu.RLock()
	v, known := s.byInputs[string(key)]
	s.mu.RUnlock()
	if known {
		return v, nil
	}
	v, err := compiled.run(device, budget)
	if err != nil {
		return v, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byInputs) == maxDistinctDevices {
		clear(s.byInputs)
	}
	s.byInputs[string(key)] = v
	return v, nil
}

func (p *program) run(device *Device, budget *Budget) (verdict, error) {
	if err := budget.Err(); err != nil {
		return verdict{}, err
	}
	matches, details, err := p.DeviceMatches(budget.ctx, cel.Device{
		Driver:                   device.Slice.Pool.Driver,
		AllowMultipleAllocations: device.AllowMultipleAllocations,
		Attributes:               device.Attributes,
		Capacity:                 device.Capacity,
	})
	if details != nil && details.ActualCost() != nil {
		budget.cost += *details.ActualCost()
	}
	if err != nil {
		// An evaluation that was interrupted says nothing about the device.
		return verdict{err: err}, budget.ctx.Err()
	}
	return verdict{matches: matches}, nil
}

// verdicts are one selector's on the devices of one slice.
type verdicts struct {
	expression unique.Handle[string]
	matches    []bool
	errs       []error // nil if there is none
}

func (v *verdicts) set(device int, to verdict) {
	v.matches[device] = to.matches
	if to.err == nil {
		return
	}
	if v.errs == nil {
		v.errs = make([]error, len(v.matches))
	}
	v.errs[device] = to.err
}

// verdictCache holds a slice's latest verdicts. They go when the slice does, and every fork shares them.
type verdictCache struct {
	mu     sync.Mutex
	latest []*verdicts
}

func (c *verdictCache) find(expression unique.Handle[string]) *verdicts {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.latest {
		if v.expression == expression {
			return v
		}
	}
	return nil
}

func (c *verdictCache) add(v *verdicts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.latest) == maxVerdictsPerSlice {
		c.latest = slices.Delete(c.latest, 0, 1)
	}
	c.latest = append(c.latest, v)
}

// SelectorError is a selector's failure on a device, which ends kube-scheduler's cycle if its search gets there.
type SelectorError struct {
	Selector *Selector
	Device   *Device
	Err      error
}

func (e *SelectorError) Error() string {
	return fmt.Sprintf("selector %q fails on device %s: %v", e.Selector, e.Device, e.Err)
}

// match says how far a device gets through a list of selectors.
type match struct {
	// passed counts the selectors before the first that fails or does not match.
	passed int
	err    error
}

// matchAll fills in matches, which has an entry for each device of slice.
func matchAll(list []*Selector, slice *Slice, matches []match, budget *Budget) error {
	clear(matches)
	left := len(matches)
	for at, selector := range list {
		if left == 0 {
			break
		}
		found, err := selector.verdictsOn(slice, budget)
		if err != nil {
			return err
		}
		left = 0
		for i := range matches {
			switch {
			case matches[i].passed < at:
			case found.matches[i]:
				matches[i].passed++
				left++
			case found.errs != nil:
				matches[i].err = found.errs[i]
			}
		}
	}
	return nil
}
