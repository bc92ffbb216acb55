package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/trial"
)

// stockScheduler holds the cluster at a URL as kube-scheduler does, prints a
// line once it could schedule, and then waits to be stopped.
var stockScheduler = child.Role[string, struct{}]{
	Name: "stock",
	Do: func(ctx context.Context, host string) (struct{}, error) {
		_, err := startStock(ctx, host)
		if err == nil {
			fmt.Println("ready")
			<-ctx.Done()
		}
		return struct{}{}, err
	},
}

func startStock(ctx context.Context, host string) (*scheduler.Scheduler, error) {
	cfg, err := contestant.Default.Configuration()
	if err != nil {
		return nil, err
	}
	connection := cfg.ClientConnection
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host:          host,
		ContentConfig: rest.ContentConfig{ContentType: connection.ContentType},
		QPS:           connection.QPS,
		Burst:         int(connection.Burst),
	})
	if err != nil {
		return nil, err
	}
	return trial.NewScheduler(ctx, client, cfg, nil)
}

// stockFootprint starts stockScheduler in a process of its own and measures it.
func stockFootprint(ctx context.Context, host string) (footprint, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	cmd, err := child.Command(ctx, stockScheduler.Name, host)
	if err != nil {
		return footprint{}, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return footprint{}, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return footprint{}, err
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	if !bufio.NewScanner(output).Scan() {
		return footprint{}, errors.New("the stock scheduler exited before it was ready")
	}
	return footprintOf(cmd.Process.Pid, time.Since(start))
}
