package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

// A client that fails in a loop must not fill the log. Metrics count every call.
const (
	failureLogsPerSecond = 5
	failureLogBurst      = 50
)

// logUnary logs every call at debug level, and otherwise only failures.
func logUnary(log *slog.Logger) grpc.UnaryServerInterceptor {
	logger := callLogger(log)
	events := logging.WithLogOnEvents(logging.FinishCall)
	levels := logging.WithLevels(callLevel)
	if log.Enabled(context.Background(), slog.LevelDebug) {
		return logging.UnaryServerInterceptor(logger, events, levels)
	}
	// The middleware formats its fields before it knows the outcome, at a cost
	// close to a decision's. So it only hears of failures, afterwards and untimed.
	untimed := logging.WithDurationField(func(time.Duration) logging.Fields { return nil })
	report := logging.UnaryServerInterceptor(logger, events, levels, untimed)
	budget := rate.NewLimiter(failureLogsPerSecond, failureLogBurst)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		resp, err := handler(ctx, req)
		if err != nil && budget.Allow() {
			return report(ctx, req, info, func(context.Context, any) (any, error) { return nil, err })
		}
		return resp, err
	}
}

// logStream logs how each stream ended.
func logStream(log *slog.Logger) grpc.StreamServerInterceptor {
	return logging.StreamServerInterceptor(callLogger(log),
		logging.WithLogOnEvents(logging.FinishCall), logging.WithLevels(callLevel))
}

func callLogger(log *slog.Logger) logging.Logger {
	return logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
		log.Log(ctx, slog.Level(level), message, fields...)
	})
}

func callLevel(code codes.Code) logging.Level {
	if code == codes.OK || code == codes.Canceled {
		return logging.LevelDebug
	}
	return logging.DefaultServerCodeToLevel(code)
}
