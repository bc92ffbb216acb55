package ui

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/internal/transport"
)

// answer writes a line of JSON for each result of a call, and one for its error.
type answer struct {
	w       http.ResponseWriter
	started bool
}

type line struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *failure        `json:"error,omitempty"`
}

type failure struct {
	// Code is gRPC's, such as "NotFound".
	Code    string `json:"code"`
	Message string `json:"message"`
}

var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Unimplemented:      http.StatusNotImplemented,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func newAnswer(w http.ResponseWriter) *answer {
	w.Header().Set("Content-Type", "application/x-ndjson")
	return &answer{w: w}
}

func (a *answer) result(result json.RawMessage) { a.write(line{Result: result}) }

func (a *answer) fail(err error) {
	s := status.Convert(err)
	if !a.started {
		a.w.WriteHeader(cmp.Or(httpStatuses[s.Code()], http.StatusInternalServerError))
	}
	a.write(line{Error: &failure{Code: s.Code().String(), Message: s.Message()}})
}

// write ignores errors, which mean that the browser has gone. That ends the request's context too.
func (a *answer) write(l line) {
	a.started = true
	_ = json.NewEncoder(a.w).Encode(l)
	_ = http.NewResponseController(a.w).Flush()
}

// readBody takes as much as the service would.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, transport.MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, status.Errorf(codes.InvalidArgument, "the request is larger than %d MiB", transport.MaxRequestBytes>>20)
	}
	return body, err
}
