package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

var (
	//go:embed requests/health.json
	healthRequest string
	//go:embed requests/score.json
	scoreRequests string
	//go:embed requests/score-manifest.json
	manifestRequest string
)

const (
	healthMethod = "grpc.health.v1.Health.Check"
	scoreMethod  = "berth.v1.DecisionService.Score"
)

// ghzReport is the part of ghz's JSON output that the checks read.
type ghzReport struct {
	Count       int            `json:"count"`
	Rate        float64        `json:"rps"`
	Codes       map[string]int `json:"statusCodeDistribution"`
	Errors      map[string]int `json:"errorDistribution"`
	Percentiles []struct {
		Percentage int           `json:"percentage"`
		Latency    time.Duration `json:"latency"`
	} `json:"latencyDistribution"`
}

// ghz calls a method for -duration, and fails unless every call succeeds.
func (r *rig) ghz(ctx context.Context, method, requests string) (ghzReport, error) {
	var result ghzReport
	cmd := exec.CommandContext(ctx, filepath.Join(*tools, "ghz"),
		"--insecure", "--call", method, "--data", requests, "--concurrency", strconv.Itoa(*concurrency),
		"--duration", duration.String(), "--duration-stop", "wait", "--format", "json", r.berth.Address)
	cmd.Stderr = os.Stderr
	awaitProfile := r.berth.Profile(ctx, *serviceProfile)
	output, err := cmd.Output()
	if err := errors.Join(err, awaitProfile()); err != nil {
		return result, fmt.Errorf("ghz: %w", err)
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return result, fmt.Errorf("reading ghz's report: %w", err)
	}
	if result.Count == 0 || result.Codes["OK"] != result.Count {
		return result, fmt.Errorf("%d of %d calls to %s succeeded: %v", result.Codes["OK"], result.Count, method, result.Errors)
	}
	return result, nil
}

// scoreP99 is the 99th percentile of Score's latency under ghz.
func (r *rig) scoreP99(ctx context.Context) (time.Duration, error) {
	result, err := r.ghz(ctx, scoreMethod, scoreRequests)
	if err != nil {
		return 0, err
	}
	for _, p := range result.Percentiles {
		if p.Percentage == 99 {
			return p.Latency, nil
		}
	}
	return 0, errors.New("ghz reported no 99th percentile")
}
