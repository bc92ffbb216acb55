package testbed

import (
	"context"
	"path"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/internal/kinds"
)

// etcdPrefixes are those that differ from the resource's name.
var etcdPrefixes = map[kinds.Kind]string{
	kinds.Node: "minions", kinds.Service: "services/specs", kinds.ReplicationController: "controllers",
}

// Seed writes objects straight into etcd, with their status and without admission, where Create would
// take many minutes. Each needs its TypeMeta, and no resourceVersion. The API server's caches follow shortly.
func (c *Cluster) Seed(ctx context.Context, objects []kinds.Object) error {
	serializer := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	// Objects of one transaction would share a resourceVersion, and a watch that resumed there would miss some.
	for _, object := range objects {
		value, err := runtime.Encode(serializer, object)
		if err != nil {
			return err
		}
		put := &etcdserverpb.PutRequest{Key: []byte(etcdKey(object)), Value: value}
		if _, err := c.controlPlane.etcd.Server.Put(ctx, put); err != nil {
			return err
		}
	}
	return nil
}

func etcdKey(object kinds.Object) string {
	kind, _ := kinds.Of(object)
	prefix, special := etcdPrefixes[kind]
	if !special {
		info, _ := kinds.Lookup(kind)
		prefix = info.Resource.Resource
	}
	return path.Join("/registry", prefix, object.GetNamespace(), object.GetName())
}
