package issuer

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	certutil "k8s.io/client-go/util/cert"
)

const day = 24 * time.Hour

var service, scheduler = Server("berth.example.svc"), Client("berth-scheduler")

// secrets are those of one installation.
type secrets struct{ CA, Service, Scheduler Data }

func (s secrets) renewed(t *testing.T) secrets {
	t.Helper()
	issuer, ca, err := Open(s.CA)
	if err != nil {
		t.Fatal(err)
	}
	forService, serviceErr := issuer.Renew(s.Service, service)
	forScheduler, schedulerErr := issuer.Renew(s.Scheduler, scheduler)
	if err := errors.Join(serviceErr, schedulerErr); err != nil {
		t.Fatal(err)
	}
	return secrets{ca, forService, forScheduler}
}

// accepts says whether a peer that has verifier's bundle takes presenter for holder.
func accepts(verifier, presenter Data, holder Holder) error {
	roots, err := certutil.NewPoolFromBytes(verifier[BundleKey])
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(presenter["tls.crt"], presenter["tls.key"])
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{holder.usage}}
	if holder.usage == x509.ExtKeyUsageServerAuth {
		options.DNSName = holder.name
	} else if pair.Leaf.Subject.CommonName != holder.name {
		return errors.New("it names " + pair.Leaf.Subject.CommonName)
	}
	_, err = pair.Leaf.Verify(options)
	return err
}

func mutualTrust(ofService, ofScheduler Data) error {
	return errors.Join(accepts(ofScheduler, ofService, service), accepts(ofService, ofScheduler, scheduler))
}

func TestEitherSideMayLagARunBehindForDecades(t *testing.T) {
	for _, interval := range []time.Duration{30 * day, 100 * day} {
		synctest.Test(t, func(t *testing.T) {
			before, signers := secrets{}.renewed(t), map[string]bool{}
			for range 25 * lifetime / interval {
				time.Sleep(interval)
				after := before.renewed(t)
				if err := errors.Join(
					mutualTrust(after.Service, after.Scheduler),
					mutualTrust(before.Service, after.Scheduler),
					mutualTrust(after.Service, before.Scheduler),
				); err != nil {
					t.Fatalf("every %v, at %v: %v", interval, time.Now(), err)
				}
				if len(after.CA) > 2 {
					t.Fatalf("at %v there are %d authorities", time.Now(), len(after.CA))
				}
				certificates, err := certutil.ParseCertsPEM(after.Service["tls.crt"])
				if err != nil {
					t.Fatal(err)
				}
				before, signers[certificates[0].Issuer.CommonName] = after, true
			}
			if len(signers) < 3 {
				t.Errorf("only %v signed in 25 years", signers)
			}
		})
	}
}

func TestNothingChangesUntilItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := secrets{}.renewed(t)
		time.Sleep(lifetime - renewBefore - day)
		if diff := cmp.Diff(first, first.renewed(t)); diff != "" {
			t.Errorf("a day early (-before +after):\n%s", diff)
		}
		time.Sleep(2 * day)
		if bytes.Equal(first.Service["tls.key"], first.renewed(t).Service["tls.key"]) {
			t.Error("a day late, the service still has its key")
		}
	})
}

func TestWhatIsUnsoundIsIssuedAgain(t *testing.T) {
	for name, damage := range map[string]func(*secrets){
		"the CA is emptied":       func(s *secrets) { s.CA = nil },
		"a key is lost":           func(s *secrets) { delete(s.Service, "tls.key") },
		"a key does not match":    func(s *secrets) { s.Service["tls.key"] = s.Scheduler["tls.key"] },
		"a bundle is garbled":     func(s *secrets) { s.Scheduler[BundleKey] = []byte("?") },
		"the holders are swapped": func(s *secrets) { s.Service, s.Scheduler = s.Scheduler, s.Service },
		"everything has expired":  func(*secrets) { time.Sleep(11 * lifetime) },
		"the names were others": func(s *secrets) {
			issuer, _, _ := Open(s.CA)
			s.Service, _ = issuer.Renew(nil, Server("elsewhere.svc"))
			s.Scheduler, _ = issuer.Renew(nil, Client("reader"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				damaged := secrets{}.renewed(t)
				damage(&damaged)
				mended := damaged.renewed(t)
				if err := mutualTrust(mended.Service, mended.Scheduler); err != nil {
					t.Error(err)
				}
				if cmp.Equal(damaged.Service, mended.Service) && cmp.Equal(damaged.Scheduler, mended.Scheduler) {
					t.Error("nothing was issued")
				}
			})
		})
	}
}

func TestAClientCannotPoseAsTheService(t *testing.T) {
	s := secrets{}.renewed(t)
	issuer, _, err := Open(s.CA)
	if err != nil {
		t.Fatal(err)
	}
	namesake, err := issuer.Renew(nil, Client(service.name))
	if err != nil {
		t.Fatal(err)
	}
	if accepts(s.Scheduler, namesake, service) == nil {
		t.Error("the scheduler took a client for the service")
	}
}

func TestAnUnreadableAuthorityIsNotReplaced(t *testing.T) {
	leaf := secrets{}.renewed(t).Service
	for _, entry := range [][]byte{[]byte("?"), append(leaf["tls.crt"], leaf["tls.key"]...)} {
		if _, _, err := Open(Data{"mine.pem": entry}); err == nil || !strings.Contains(err.Error(), "mine.pem") {
			t.Errorf("got %v, want an error that names the entry", err)
		}
	}
}

// The sample is what the first release's "berth certs" wrote. Its keys guard nothing.
func TestReleasedSecretsAreStillAccepted(t *testing.T) {
	data, err := os.ReadFile("testdata/released.json")
	if err != nil {
		t.Fatal(err)
	}
	var released secrets
	if err := json.Unmarshal(data, &released); err != nil {
		t.Fatal(err)
	}
	certificates, err := certutil.ParseCertsPEM(released.Service["tls.crt"])
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(certificates[0].NotBefore) + day)
		if diff := cmp.Diff(released, released.renewed(t)); diff != "" {
			t.Errorf("they were replaced early (-released +now):\n%s", diff)
		}
		time.Sleep(lifetime - renewBefore)
		renewed := released.renewed(t)
		if cmp.Equal(released.Service, renewed.Service) {
			t.Error("nothing was renewed when it was due")
		}
		err := errors.Join(mutualTrust(released.Service, renewed.Scheduler), mutualTrust(renewed.Service, released.Scheduler))
		if err != nil {
			t.Error(err)
		}
	})
}
