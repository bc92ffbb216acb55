// Package rpc translates between the API's messages and errors and the engine's, for unary calls and the stream alike.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/berth-sched/berth/engine"
)

// ErrorDomain qualifies the reasons in ErrorInfo.
const ErrorDomain = "berth.v1"

// Errors travel in HTTP/2 headers and may quote the request, so they are cut short.
const (
	MaxErrorRunes = 512
	MaxViolations = 5
)

// A Reason is a kind of failure that programs can tell apart. docs/api.md lists them.
type Reason struct {
	Code codes.Code
	Name string
}

// The reasons.
var (
	InvalidRequest  = Reason{codes.InvalidArgument, "INVALID_REQUEST"}
	ObjectNotFound  = Reason{codes.NotFound, "OBJECT_NOT_FOUND"}
	ProfileNotFound = Reason{codes.NotFound, "PROFILE_NOT_FOUND"}
	NotModelled     = Reason{codes.FailedPrecondition, "NOT_MODELLED"}
	NotScheduler    = Reason{codes.PermissionDenied, "NOT_A_SCHEDULER"}
	Overloaded      = Reason{codes.ResourceExhausted, "OVERLOADED"}
	NotSynced       = Reason{codes.Unavailable, "CACHE_NOT_SYNCED"}
	Behind          = Reason{codes.Unavailable, "BEHIND_THE_SCHEDULER"}
	ShuttingDown    = Reason{codes.Unavailable, "SHUTTING_DOWN"}
	Internal        = Reason{codes.Internal, "INTERNAL"}
)

// Errorf returns an error with the reason's code and ErrorInfo.
func (r Reason) Errorf(format string, args ...any) error {
	return r.status(fmt.Sprintf(format, args...)).Err()
}

func (r Reason) status(message string, details ...protoadapt.MessageV1) *status.Status {
	plain := status.New(r.Code, Clip(message))
	detailed, err := plain.WithDetails(append(details, &errdetails.ErrorInfo{Domain: ErrorDomain, Reason: r.Name})...)
	if err != nil {
		return plain
	}
	return detailed
}

// Clip makes text fit for a header and for a protobuf string.
func Clip(text string) string {
	short := fmt.Sprintf("%.*s", MaxErrorRunes, text)
	if len(short) < len(text) {
		short += "..."
	}
	return Text(short)
}

// A violation is one thing wrong with one field of a request.
type violation struct{ field, description string }

// Violations is bad input. Fields are relative to the message that was being
// read; within extends them on the way out, so that good input builds no paths.
type Violations []violation

// Invalid reports bad input in one field.
func Invalid(field, format string, args ...any) error {
	return Violations{{field, fmt.Sprintf(format, args...)}}
}

// Within says in which field of the enclosing message bad input was found.
// Other errors name their object already.
func Within(path string, err error) error {
	inner, ok := errors.AsType[Violations](err)
	if !ok {
		return err
	}
	outer := make(Violations, len(inner))
	for i, v := range inner {
		outer[i] = violation{strings.Trim(path+"."+v.field, "."), v.description}
	}
	return outer
}

func (e Violations) shown() Violations { return e[:min(len(e), MaxViolations)] }

func (e Violations) Error() string {
	var parts []string
	for _, v := range e.shown() {
		parts = append(parts, v.field+": "+v.description)
	}
	if more := len(e) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// GRPCStatus makes the error an InvalidArgument with BadRequest details.
func (e Violations) GRPCStatus() *status.Status {
	var bad errdetails.BadRequest
	for _, v := range e.shown() {
		bad.FieldViolations = append(bad.FieldViolations,
			&errdetails.BadRequest_FieldViolation{Field: Clip(v.field), Description: Clip(v.description)})
	}
	return InvalidRequest.status(e.Error(), &bad)
}

// StatusOf gives an error of the engine its gRPC status. Nil, and errors that
// have a status already, pass through.
func StatusOf(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return ObjectNotFound.Errorf("%v", err)
	case errors.Is(err, engine.ErrNotModelled):
		return NotModelled.Errorf("%v", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	default:
		return Internal.Errorf("%v", err)
	}
}
