package mockapi

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

const streamType = runtime.ContentTypeProtobuf + ";stream=watch"

var serializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// frame is one encoded watch event.
type frame []byte

func encode(change watch.EventType, object runtime.Object) (frame, error) {
	raw, err := runtime.Encode(serializer, object)
	if err != nil {
		return nil, err
	}
	return (&metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Raw: raw}}).Marshal()
}

func (f frame) writeTo(out io.Writer) error {
	_, err := protobuf.LengthDelimitedFramer.NewFrameWriter(out).Write(f)
	return err
}
