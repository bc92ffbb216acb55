package server

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func TestNoPodThatAClusterStoresGivesAnInternalError(t *testing.T) {
	const (
		preferred = "preferredDuringSchedulingIgnoredDuringExecution"
		required  = "requiredDuringSchedulingIgnoredDuringExecution"
		badValue  = "{matchExpressions: [{key: k, operator: In, values: ['not valid!']}]}"
		badNumber = "{matchExpressions: [{key: k, operator: Gt, values: ['1.5']}]}"
		spread    = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: "
	)
	for _, spec := range []string{
		"affinity: {nodeAffinity: {" + preferred + ": [{weight: 1, preference: " + badNumber + "}]}}",
		"affinity: {nodeAffinity: {" + preferred + ": [{weight: 1, preference: " + badValue + "}]}}",
		"affinity: {nodeAffinity: {" + required + ": {nodeSelectorTerms: [" + badNumber + "]}}}",
		"affinity: {podAntiAffinity: {" + required + ": [{topologyKey: z, labelSelector: " + badValue + "}]}}",
		spread + "z, labelSelector: " + badValue + "}]",
		spread + `"not a key\e"}]`,
		"volumes: [{name: v, emptyDir: {sizeLimit: '1e102'}}]",
		`volumes: [{name: v, persistentVolumeClaim: {claimName: "\0"}}]`,
		"overhead: {memory: 10E}",
		"overhead: {cpu: '1e102'}",
	} {
		t.Run(spec, func(t *testing.T) {
			text := "{metadata: {namespace: default, name: odd, uid: u, resourceVersion: '1'}, " +
				"spec: {containers: [{name: c}], " + spec + "}}"
			data, err := yaml.YAMLToJSON([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			pod := &corev1.Pod{}
			if err := yaml.UnmarshalStrict(data, pod); err != nil {
				t.Fatal(err)
			}
			source := threeNodeSource(t)
			source.Objects = append(source.Objects, pod)
			client := runService(t, source, Config{}).client(t)

			check := func(call string, err error) {
				t.Helper()
				switch status.Code(err) {
				case codes.OK, codes.InvalidArgument, codes.FailedPrecondition:
				default:
					t.Errorf("%s: %v", call, err)
				}
			}
			for form, sent := range map[string]*berthv1.Pod{
				"ref":      typed(t, &berthv1.Pod{}, `{"ref": {"name": "odd"}}`),
				"manifest": typed(t, &berthv1.Pod{}, `{"manifest": `+string(data)+`}`),
				"encoded":  {Source: &berthv1.Pod_Encoded{Encoded: kinds.Marshal(pod)}},
			} {
				_, err = client.Filter(t.Context(), &berthv1.FilterRequest{Pod: sent})
				check("Filter by "+form, err)
				_, err = client.Score(t.Context(), &berthv1.ScoreRequest{Pod: sent})
				check("Score by "+form, err)
				_, err = client.Explain(t.Context(), &berthv1.ExplainRequest{Pod: sent})
				check("Explain by "+form, err)
				_, err = client.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{
					Event: typed(t, &berthv1.Event{}, untainted),
					Pods:  []*berthv1.RefusedPod{{Pod: sent}},
				})
				check("ShouldRequeue by "+form, err)
			}
		})
	}
}
