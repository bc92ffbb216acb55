package ui

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/berth-sched/berth/internal/transport"
)

const testToken = "SECRET"

// countingService fails every call, and counts those that reach it.
type countingService struct {
	grpc.ClientConnInterface
	calls int
}

func (s *countingService) NewStream(
	context.Context, *grpc.StreamDesc, string, ...grpc.CallOption,
) (grpc.ClientStream, error) {
	s.calls++
	return nil, errors.New("reached the service")
}

// pageRequest is one that the page itself would send.
func pageRequest(path, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://127.0.0.1:7080"+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+testToken)
	r.Header.Set("Origin", "http://127.0.0.1:7080")
	return r
}

func serve(r *http.Request) (response *httptest.ResponseRecorder, calls int) {
	service := &countingService{}
	readForm := func(Form) (Question, error) { return Question{}, nil }
	response = httptest.NewRecorder()
	NewHandler(Options{Token: testToken, Service: service, ReadForm: readForm}).ServeHTTP(response, r)
	return response, service.calls
}

func TestGuards(t *testing.T) {
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	// A page on that host sends it as its origin too.
	host := func(host string) func(*http.Request) {
		return func(r *http.Request) {
			r.Host = host
			r.Header.Set("Origin", "http://"+host)
		}
	}
	tokenElsewhere := func(r *http.Request) {
		r.Header.Del("Authorization")
		r.Header.Set("Cookie", "token="+testToken)
		r.URL.RawQuery = "token=" + testToken
	}
	const allowed = 0
	for name, test := range map[string]struct {
		edit    func(*http.Request)
		refusal int
	}{
		"the page":                       {func(*http.Request) {}, allowed},
		"a program, which has no origin": {header("Origin", ""), allowed},
		"localhost on a forwarded port":  {host("localhost:9999"), allowed},
		"IPv6 loopback":                  {host("[::1]:7080"), allowed},
		"no token":                       {header("Authorization", ""), http.StatusUnauthorized},
		"an empty token":                 {header("Authorization", "Bearer "), http.StatusUnauthorized},
		"part of the token":              {header("Authorization", "Bearer SECRE"), http.StatusUnauthorized},
		"the token in a cookie or query": {tokenElsewhere, http.StatusUnauthorized},
		"another host":                   {host("example.test:7080"), http.StatusForbidden},
		"a host that begins alike":       {host("127.0.0.1.example.test"), http.StatusForbidden},
		"a host under localhost":         {host("app.localhost:7080"), http.StatusForbidden},
		"no host":                        {host(""), http.StatusForbidden},
		"another origin":                 {header("Origin", "http://example.test"), http.StatusForbidden},
		"another port's origin":          {header("Origin", "http://127.0.0.1:7081"), http.StatusForbidden},
		"a sandboxed origin":             {header("Origin", "null"), http.StatusForbidden},
		"GET":                            {func(r *http.Request) { r.Method = http.MethodGet }, http.StatusMethodNotAllowed},
	} {
		for _, path := range []string{"/api/rpc/MapNodes", "/api/question", "/api/source"} {
			r := pageRequest(path, "{}")
			test.edit(r)
			response, calls := serve(r)
			answered := calls > 0 || response.Code == http.StatusOK
			if answered != (test.refusal == allowed) || !answered && response.Code != test.refusal {
				t.Errorf("%s, %s: got status %d after %d calls, want refusal %d", name, path, response.Code, calls, test.refusal)
			}
			if got := response.Header().Get("Access-Control-Allow-Origin"); got != "" {
				t.Errorf("%s, %s: the answer is opened to %q", name, path, got)
			}
		}
	}
}

func TestAnEmptyTokenOpensNothing(t *testing.T) {
	r := pageRequest("/api/source", "{}")
	r.Header.Set("Authorization", "Bearer ")
	response := httptest.NewRecorder()
	NewHandler(Options{}).ServeHTTP(response, r)
	if response.Code != http.StatusUnauthorized {
		t.Errorf("got status %d", response.Code)
	}
}

func TestOnlyReadsAreRelayed(t *testing.T) {
	for _, test := range []struct{ path, body, want string }{
		{"/api/rpc/Schedule", "{}", "may not call"},
		{"/api/rpc/Snapshot", "{}", "may not call"},
		{"/api/rpc/MapNodes", `{"groupedBy": "x"}`, "groupedBy"},
		{"/api/rpc/MapNodes", strings.Repeat(" ", transport.MaxRequestBytes+1), "larger than 16 MiB"},
		{"/api/question", `{"filename": "x"}`, "filename"},
		{"/api/question", strings.Repeat(" ", transport.MaxRequestBytes+1), "larger than 16 MiB"},
	} {
		response, calls := serve(pageRequest(test.path, test.body))
		if calls > 0 || response.Code/100 != 4 || !strings.Contains(response.Body.String(), test.want) {
			t.Errorf("%s: got %d %s after %d calls, want %q", test.path, response.Code, response.Body, calls, test.want)
		}
	}
}

func TestFiles(t *testing.T) {
	for address, want := range map[string]int{
		"http://127.0.0.1/":             http.StatusOK,
		"http://127.0.0.1/js/main.js":   http.StatusOK,
		"http://127.0.0.1/js/":          http.StatusNotFound,
		"http://127.0.0.1/%2e%2e/ui.go": http.StatusNotFound,
		"http://example.test/":          http.StatusForbidden,
	} {
		response, _ := serve(httptest.NewRequest(http.MethodGet, address, nil))
		if response.Code != want || strings.Contains(response.Body.String(), testToken) {
			t.Errorf("%s: got status %d, want %d and no token", address, response.Code, want)
		}
		policy := response.Header().Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			strings.Contains(policy, "unsafe") || response.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s: got the headers %v", address, response.Header())
		}
	}
}

func TestThePageNamesNoOtherOrigin(t *testing.T) {
	address := regexp.MustCompile(`https?://[^"'\s]+`)
	err := fs.WalkDir(embedded, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := embedded.ReadFile(name)
		for _, found := range address.FindAllString(string(content), -1) {
			if found != "http://www.w3.org/2000/svg" { // a namespace, which is never fetched
				t.Errorf("%s names %s", name, found)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "example.test:0", "7080"} {
		listener, err := Listen(t.Context(), address)
		if err == nil {
			_ = listener.Close()
		}
		if err == nil || !regexp.MustCompile("not on loopback|want HOST:PORT").MatchString(err.Error()) {
			t.Errorf("%s: got error %v", address, err)
		}
	}
	listener, err := Listen(t.Context(), "localhost:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if address := listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
		t.Errorf("it listens on %s", address)
	}
}
