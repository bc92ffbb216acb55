package ui

import (
	"bytes"
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/berth-sched/berth/internal/yamltext"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Form is "What if" as it was typed. The fields mean what berth simulate's flags do, but none can name a file.
type Form struct {
	// Manifests is YAML or JSON.
	Manifests string `json:"manifests"`
	Namespace string `json:"namespace"`
	Replicas  string `json:"replicas"`
	Drain     string `json:"drain"`
	Remove    string `json:"remove"`
	AddNodes  string `json:"addNodes"`
	Like      string `json:"like"`
	Pending   string `json:"pending"`
	// Search is drain-each=KEY, remove-each=KEY or shrink.
	Search string `json:"search"`
}

// Question is a Form that has been read.
type Question struct {
	Request  *berthv1.SimulateRequest
	Warnings []string
}

// formReader answers with the request for the page to pass to Simulate.
type formReader func(Form) (Question, error)

func (read formReader) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := newAnswer(w)
	body, err := readBody(w, r)
	if err != nil {
		out.fail(err)
		return
	}
	result, err := read.answer(body)
	if err != nil {
		out.fail(status.Error(codes.InvalidArgument, err.Error()))
		return
	}
	out.result(result)
}

func (read formReader) answer(body []byte) (json.RawMessage, error) {
	var form Form
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&form); err != nil {
		return nil, err
	}
	question, err := read(form)
	if err != nil {
		return nil, err
	}
	request, err := protojson.Marshal(question.Request)
	if err != nil {
		return nil, err
	}
	manifests, err := manifestsAsYAML(question.Request.GetManifests())
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Request json.RawMessage `json:"request"`
		// Manifests are the objects that count. They go into the page's address, which a chart's Secrets must not.
		Manifests string   `json:"manifests"`
		Warnings  []string `json:"warnings,omitempty"`
	}{request, manifests, question.Warnings})
}

func manifestsAsYAML(manifests *berthv1.Manifests) (string, error) {
	var documents [][]byte
	for _, object := range manifests.GetObjects() {
		data, err := json.Marshal(object.AsMap())
		if err != nil {
			return "", err
		}
		document, err := yamltext.FromJSON(data)
		if err != nil {
			return "", err
		}
		documents = append(documents, document)
	}
	return string(bytes.Join(documents, []byte("---\n"))), nil
}
