package advice

import "testing"

func TestMistyped(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"ssd", "SSD"}: true, {"node_pool", "nodepool"}: true, {"prodution", "production"}: true,
		{"wokrer", "worker"}: true, {"backand", "backend"}: true,
		{"ssd", "ssd"}: false, {"ssd", "hdd"}: false, {"zone-a", "zone-b"}: false, {"m5.large", "m6.large"}: false,
		{"pool1", "pool12"}: false, {"amd64", "arm64"}: false, {"", "db"}: false,
	} {
		if Mistyped(pair[0], pair[1]) != want || Mistyped(pair[1], pair[0]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}
