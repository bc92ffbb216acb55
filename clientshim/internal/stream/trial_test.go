package stream

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRollBackIsSentOnlyIfItsTrialWas(t *testing.T) {
	s := &session{}
	c := &Client{unconfirmed: newUnconfirmed(), barrier: barrier{versions: versions{}}}
	c.unconfirmed.replayOn(s)
	sent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "sent"}}
	unsent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "unsent"}}

	c.Try(sent, "a", nil)
	changes, _ := c.unconfirmed.take(s)
	if len(changes) != 1 || !changes[0].message().GetAssume().GetTrial() || c.Assumed(sent.UID) {
		t.Fatalf("Sent %v, want one assumption that is only a trial's", messagesOf(changes))
	}
	c.Try(unsent, "a", nil)
	c.RollBack(unsent)
	c.RollBack(sent)

	changes, _ = c.unconfirmed.take(s)
	if len(changes) != 1 || changes[0].message().GetForget() != "sent" || len(c.unconfirmed.assumed) > 0 {
		t.Errorf("Sent %v and kept %v, want only the first pod forgotten", messagesOf(changes), c.unconfirmed.assumed)
	}
}
