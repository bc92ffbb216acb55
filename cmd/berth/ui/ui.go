// Package ui serves the page of berth ui, and relays its calls to a service. The page names
// the pods of every namespace, so guards.go decides who may ask.
package ui

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"
	"time"

	"google.golang.org/grpc"
)

//go:embed page
var embedded embed.FS

// Options set up the page.
type Options struct {
	// Token must come with every request for data.
	Token string
	// Service is where the calls go.
	Service grpc.ClientConnInterface
	// Timeout limits each call. Zero leaves that to the service.
	Timeout time.Duration
	Source  Source
	// ReadForm turns the form of "What if" into a request, as the command line does its flags.
	ReadForm func(Form) (Question, error)
}

// Source tells the reader what the page shows.
type Source struct {
	// Kind is "cluster", "files" or "service".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Namespace is for manifests that name none.
	Namespace string `json:"namespace"`
}

// NewHandler returns the page and its API, behind their guards.
func NewHandler(options Options) http.Handler {
	api := http.NewServeMux()
	api.Handle("POST /api/rpc/{method}", relay{service: options.Service, timeout: options.Timeout})
	api.Handle("POST /api/question", formReader(options.ReadForm))
	api.HandleFunc("POST /api/source", func(w http.ResponseWriter, _ *http.Request) {
		source, _ := json.Marshal(options.Source) // only strings
		newAnswer(w).result(source)
	})

	mux := http.NewServeMux()
	mux.Handle("/api/", requireToken(options.Token, api))
	mux.HandleFunc("/", serveFile)
	return withPolicy(requireLoopbackHost(requireSameOrigin(mux)))
}

// contentTypes does without the system's table, which on Windows may call a script plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// serveFile needs no token: the files are the same in every copy of the program.
func serveFile(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The page is read-only.", http.StatusMethodNotAllowed)
		return
	}
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	content, err := fs.ReadFile(embedded, "page"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(content) // fails only once the browser has gone
}
