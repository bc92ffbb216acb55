package ui

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/server/files"
)

const exampleCluster = "../../examples/cluster.yaml"

var (
	// browser is nil if there is no Chromium.
	browser context.Context
	berth   string
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	chromium := findChromium()
	if chromium == "" {
		if os.Getenv("BERTH_REQUIRE_CHROMIUM") != "" {
			return errors.New("BERTH_REQUIRE_CHROMIUM is set, and there is no Chromium on PATH or in BERTH_CHROMIUM")
		}
		m.Run()
		return nil
	}
	scratch, err := os.MkdirTemp("", "berth-ui-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	berth, err = findBerth(scratch)
	if err != nil {
		return err
	}

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(patience))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	defer stopAllocator()
	var stopBrowser context.CancelFunc
	browser, stopBrowser = chromedp.NewContext(allocator)
	defer stopBrowser()
	if err := chromedp.Do(browser); err != nil {
		return fmt.Errorf("starting %s: %w", chromium, err)
	}
	m.Run()
	return nil
}

// findChromium knows the same names as chromium.mk.
func findChromium() string {
	if path := os.Getenv("BERTH_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// findBerth takes the binary from $BERTH_BIN, or builds it into scratch.
func findBerth(scratch string) (string, error) {
	if bin := os.Getenv("BERTH_BIN"); bin != "" {
		return filepath.Join(bin, "berth"), nil
	}
	path := filepath.Join(scratch, "berth")
	build := exec.Command("go", "build", "-C", "../..", "-ldflags=-s -w", "-o", path, "./cmd/berth")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building berth: %w\n%s", err, output)
	}
	return path, nil
}

func needChromium(t testing.TB) {
	t.Helper()
	if browser == nil {
		t.Skip("there is no Chromium on PATH or in BERTH_CHROMIUM")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a running berth ui.
type site struct {
	// printed is the address with the token, and origin is that up to the port.
	printed, origin string
	process         *os.Process
	stop            func()
}

func startSite(t testing.TB, args ...string) site {
	t.Helper()
	needChromium(t)
	cmd := exec.Command(berth, append([]string{"ui", "--listen", "127.0.0.1:0"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	stop := sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt) // Wait says if it had ended
		if err := cmd.Wait(); err != nil {
			t.Errorf("berth ui: %v\n%s", err, &stderr)
		}
	})
	t.Cleanup(stop)
	printed, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	origin, _, _ := strings.Cut(printed, "/#")
	return site{printed: strings.TrimSpace(printed), origin: origin, process: cmd.Process, stop: stop}
}

// service is a Berth service in this process, whose cluster a test can change.
type service struct {
	*engine.Engine
	address string
	stop    func()
}

func startService(t testing.TB, address string, objects []engine.Object) service {
	t.Helper()
	needChromium(t)
	s, err := server.New(server.Source{Objects: objects}, server.Config{Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx, listener) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Errorf("the service: %v", err)
		}
	})
	t.Cleanup(stop)
	return service{Engine: s.Engine(), address: listener.Addr().String(), stop: stop}
}

// serveObjects shows objects on a page that reads them through a service.
func serveObjects(t testing.TB, objects []engine.Object) (service, site) {
	t.Helper()
	s := startService(t, "127.0.0.1:0", objects)
	return s, startSite(t, "--server", s.address)
}

func loadExample(t testing.TB) []engine.Object {
	t.Helper()
	contents, err := files.Load(exampleCluster, nil)
	check(t, err)
	return contents.Objects
}
