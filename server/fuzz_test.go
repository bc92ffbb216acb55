package server

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// FuzzRefusedGroup checks that each name in a group of ShouldRequeue gets its own answer, or the group is refused.
func FuzzRefusedGroup(f *testing.F) {
	service, err := New(threeNodeSource(f), Config{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	event := typed(f, &berthv1.Event{}, untainted)
	for _, seed := range []string{"default/pending default/unseen default/pending", "", "pending", "a/b  c/d", "a/b/c d"} {
		f.Add(seed)
	}
	wellFormed := regexp.MustCompile(`^[^/ ]+/[^/ ]+( [^/ ]+/[^/ ]+)*$`)
	f.Fuzz(func(t *testing.T, pods string) {
		ask := func(pods string) ([]bool, error) {
			group := &berthv1.RefusedGroup{Pods: pods, RejectedBy: []string{"PodTopologySpread"}}
			resp, err := service.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{
				Event: event, Groups: []*berthv1.RefusedGroup{group},
			})
			if err != nil {
				return nil, err
			}
			return resp.GetGroups()[0].GetRequeue(), nil
		}
		names := strings.Split(pods, " ")
		answers, err := ask(pods)
		if !wellFormed.MatchString(pods) && status.Code(err) == codes.InvalidArgument {
			return
		}
		if err != nil || len(answers) != len(names) {
			t.Fatalf("got %v and %v for %d names", answers, err, len(names))
		}
		for i := 0; wellFormed.MatchString(pods) && i < len(names); i++ {
			if alone, err := ask(names[i]); err != nil || alone[0] != answers[i] {
				t.Errorf("%s gets %t, and alone %v and %v", names[i], answers[i], alone, err)
			}
		}
	})
}
