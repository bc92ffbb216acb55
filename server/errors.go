package server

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

// errorDomain qualifies the reasons in ErrorInfo.
const errorDomain = "berth.v1"

// Errors travel in HTTP/2 headers and may quote the request, so they are cut short.
const (
	maxErrorRunes = 512
	maxViolations = 5
)

// A reason is a kind of failure that programs can tell apart. docs/api.md lists them.
type reason struct {
	code codes.Code
	name string
}

var (
	reasonInvalid         = reason{codes.InvalidArgument, "INVALID_REQUEST"}
	reasonObjectNotFound  = reason{codes.NotFound, "OBJECT_NOT_FOUND"}
	reasonProfileNotFound = reason{codes.NotFound, "PROFILE_NOT_FOUND"}
	reasonNotModelled     = reason{codes.FailedPrecondition, "NOT_MODELLED"}
	reasonNotScheduler    = reason{codes.PermissionDenied, "NOT_A_SCHEDULER"}
	reasonOverloaded      = reason{codes.ResourceExhausted, "OVERLOADED"}
	reasonNotSynced       = reason{codes.Unavailable, "CACHE_NOT_SYNCED"}
	reasonBehind          = reason{codes.Unavailable, "BEHIND_THE_SCHEDULER"}
	reasonShuttingDown    = reason{codes.Unavailable, "SHUTTING_DOWN"}
	reasonInternal        = reason{codes.Internal, "INTERNAL"}
)

func (r reason) errorf(format string, args ...any) error {
	return r.status(fmt.Sprintf(format, args...)).Err()
}

func (r reason) status(message string, details ...protoadapt.MessageV1) *status.Status {
	plain := status.New(r.code, clip(message))
	detailed, err := plain.WithDetails(append(details, &errdetails.ErrorInfo{Domain: errorDomain, Reason: r.name})...)
	if err != nil {
		return plain
	}
	return detailed
}

// clip makes text fit for a header and for a protobuf string.
func clip(text string) string {
	short := fmt.Sprintf("%.*s", maxErrorRunes, text)
	if len(short) < len(text) {
		short += "..."
	}
	return strings.ToValidUTF8(short, "\uFFFD")
}

// A violation is one thing wrong with one field of a request.
type violation struct{ field, description string }

// invalidError is bad input. Fields are relative to the message that was being
// read; within extends them on the way out, so that good input builds no paths.
type invalidError []violation

func invalid(field, format string, args ...any) error {
	return invalidError{{field, fmt.Sprintf(format, args...)}}
}

// within says in which field of the enclosing message bad input was found.
// Other errors name their object already.
func within(path string, err error) error {
	inner, ok := errors.AsType[invalidError](err)
	if !ok {
		return err
	}
	outer := make(invalidError, len(inner))
	for i, v := range inner {
		outer[i] = violation{strings.Trim(path+"."+v.field, "."), v.description}
	}
	return outer
}

func (e invalidError) shown() invalidError { return e[:min(len(e), maxViolations)] }

func (e invalidError) Error() string {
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
func (e invalidError) GRPCStatus() *status.Status {
	var bad errdetails.BadRequest
	for _, v := range e.shown() {
		bad.FieldViolations = append(bad.FieldViolations,
			&errdetails.BadRequest_FieldViolation{Field: clip(v.field), Description: clip(v.description)})
	}
	return reasonInvalid.status(e.Error(), &bad)
}

// statusOf gives an error of the engine its gRPC status. Nil, and errors that
// have a status already, pass through.
func statusOf(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return reasonObjectNotFound.errorf("%v", err)
	case errors.Is(err, engine.ErrNotModelled):
		return reasonNotModelled.errorf("%v", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	default:
		return reasonInternal.errorf("%v", err)
	}
}
