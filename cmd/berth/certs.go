package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/berth-sched/berth/internal/transport/issuer"
)

const certsTimeout = time.Minute

type certsFlags struct {
	state               stateFlags
	namespace, caSecret string
	servers, clients    map[string]string
}

func newCertsCommand() *cobra.Command {
	var f certsFlags
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Issue and renew the certificates for mutual TLS, in Secrets",
		Long: `Keep a CA in one Secret, and ca.crt, tls.crt and tls.key in each of the others.

The Secrets must exist, and may be empty. Certificates last a year and are renewed in their
last four months. Nothing is written unless it is due, so run this daily, as the Helm chart does.`,
		Example: `  berth certs --namespace berth --ca-secret berth-ca-tls \
    --server berth-service-tls=berth.berth.svc --client berth-scheduler-tls=berth-scheduler`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.namespace, "namespace", "n", "", "Namespace of the Secrets.")
	flags.StringVar(&f.caSecret, "ca-secret", "", "Secret that keeps the CA's certificates and keys.")
	flags.StringToStringVar(&f.servers, "server", nil, "SECRET=DNS-NAME of a service's certificate. Repeatable.")
	flags.StringToStringVar(&f.clients, "client", nil, "SECRET=COMMON-NAME of a client's certificate. Repeatable.")
	f.state.addClusterTo(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("namespace"))
	cobra.CheckErr(cmd.MarkFlagRequired("ca-secret"))
	cmd.MarkFlagsOneRequired("server", "client")
	return cmd
}

func (f *certsFlags) run(cmd *cobra.Command) error {
	holders, err := f.holders()
	if err != nil {
		return err
	}
	config, err := f.state.restConfig()
	if err != nil {
		return err
	}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), certsTimeout)
	defer cancel()
	store := secretStore{client.Secrets(f.namespace), cmd.OutOrStdout()}

	// The CA is stored before it signs, so two runs at once agree on it.
	var ca *issuer.Issuer
	err = store.update(ctx, f.caSecret, func(stored issuer.Data) (data issuer.Data, err error) {
		ca, data, err = issuer.Open(stored)
		return data, err
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		renew := func(stored issuer.Data) (issuer.Data, error) { return ca.Renew(stored, holders[name]) }
		if err := store.update(ctx, name, renew); err != nil {
			return err
		}
	}
	return nil
}

// holders returns whom each Secret is for.
func (f *certsFlags) holders() (map[string]issuer.Holder, error) {
	holders := map[string]issuer.Holder{}
	add := func(flag string, names map[string]string, holder func(string) issuer.Holder) error {
		for secret, name := range names {
			if secret == "" || name == "" {
				return fmt.Errorf("--%s is %q; want SECRET=NAME", flag, secret+"="+name)
			}
			if _, taken := holders[secret]; taken || secret == f.caSecret {
				return fmt.Errorf("--%s: the Secret %q already has another use", flag, secret)
			}
			holders[secret] = holder(name)
		}
		return nil
	}
	if err := add("server", f.servers, issuer.Server); err != nil {
		return nil, err
	}
	return holders, add("client", f.clients, issuer.Client)
}

type secretStore struct {
	secrets corev1client.SecretInterface
	out     io.Writer
}

// update writes what change makes of a Secret's data, if that differs.
func (s secretStore) update(ctx context.Context, name string, change func(issuer.Data) (issuer.Data, error)) error {
	outcome := "unchanged"
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := s.secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		data, err := change(secret.Data)
		if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
			return err
		}
		secret.Data = data
		_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		if err == nil {
			outcome = "updated"
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("secret %q: %w", name, err)
	}
	_, err = fmt.Fprintf(s.out, "secret/%s %s\n", name, outcome)
	return err
}
