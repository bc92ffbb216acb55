package manifest

import (
	"bytes"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kinds"
)

var quickOptions = jsonv2.JoinOptions(
	jsonv2.RejectUnknownMembers(true),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func(data []byte, quantity *resource.Quantity) error {
		if oversized(bytes.Trim(data, `"`)) {
			return errors.New(oversizedDetail)
		}
		return quantity.UnmarshalJSON(data)
	})),
)

// unmarshalFlawless reports false for an unknown or repeated field, or a value that is wrong or oversized.
func unmarshalFlawless(data []byte, into kinds.Object) bool {
	return jsonv2.Unmarshal(data, into, quickOptions) == nil
}

// decodeFlawless is DecodeAs at several times the speed, for the usual manifest with nothing
// to complain of. For any other it returns nil, and leaves the complaint to DecodeAs.
func decodeFlawless(info kinds.Info, data []byte) kinds.Object {
	obj := info.New()
	if !unmarshalFlawless(data, obj) {
		return nil
	}
	if complete(obj, &report{checks: validity | limits, stored: Stored(obj)}) != nil {
		return nil
	}
	return obj
}
