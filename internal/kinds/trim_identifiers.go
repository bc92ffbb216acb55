package kinds

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/csi-translation-lib/plugins"
)

// Decisions only ever compare addresses and volume IDs with each other, so
// trimming keeps a digest of each. A digest is its own digest: an object gives
// the same result however often it is trimmed, and a pod from a manifest still
// conflicts with one from a snapshot.

const (
	digestPrefix = "sha256-"
	digestBytes  = 16
	// ebsPrefix stays before a digest, since CSI migration refuses an EBS volume without it.
	ebsPrefix = "vol-"
	ebsScheme = "aws://"
)

// digest stands for id. It is empty if id is.
func digest(id string) string {
	rest, isEBS := strings.CutPrefix(id, ebsPrefix)
	if id == "" || isDigest(rest) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	text := digestPrefix + hex.EncodeToString(sum[:digestBytes])
	if isEBS {
		return ebsPrefix + text
	}
	return text
}

func isDigest(text string) bool {
	sum, ok := strings.CutPrefix(text, digestPrefix)
	return ok && len(sum) == hex.EncodedLen(digestBytes) && strings.Trim(sum, "0123456789abcdef") == ""
}

func digests(ids []string) []string {
	var all []string
	for _, id := range ids {
		all = append(all, digest(id))
	}
	return all
}

// hostIPDigest leaves 0.0.0.0 alone, which conflicts with every other address.
func hostIPDigest(ip string) string {
	if ip == "0.0.0.0" {
		return ip
	}
	return digest(ip)
}

// migratedGCEPrefix is what CSI migration puts before the name of a GCE disk.
var migratedGCEPrefix = regexp.MustCompile(`^projects/UNSPECIFIED/(zones|regions)/[^/]*/disks/`)

// handleDigest stands for a CSI volume handle, or an ID that migration uses as one.
// Migrating a trimmed volume gives the same handle as trimming a migrated one.
func handleDigest(handle string) string {
	prefix := migratedGCEPrefix.FindString(handle)
	return prefix + digest(handle[len(prefix):])
}

// ebsDigest stands for an EBS volume ID. In aws://ZONE/ID, the in-tree plugin
// compares the whole and the CSI driver only the last part, so both get a digest.
func ebsDigest(id string) string {
	path, isURL := strings.CutPrefix(id, ebsScheme)
	if !isURL {
		return handleDigest(id)
	}
	handle, err := plugins.KubernetesVolumeIDToEBSVolumeID(id)
	if err != nil {
		return ebsScheme + digest(path)
	}
	suffix := "/" + digest(handle)
	return ebsScheme + digest(strings.TrimSuffix(path, suffix)) + suffix
}

// escapeInvalidUTF8 is for text that an API server does not check. JSON would
// turn all invalid bytes into the same character, and gRPC refuses to send them.
func escapeInvalidUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
