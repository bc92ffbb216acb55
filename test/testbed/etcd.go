package testbed

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
)

func (c *Cluster) etcdDir() string { return filepath.Join(c.Dir, "etcd") }

// startEtcd returns the URL for clients.
func (c *Cluster) startEtcd(ctx context.Context) (string, error) {
	loopback := []url.URL{{Scheme: "http", Host: anyLoopbackPort}}
	cfg := embed.NewConfig()
	cfg.Dir = c.etcdDir()
	cfg.ListenClientUrls = loopback
	cfg.AdvertiseClientUrls = loopback
	cfg.ListenPeerUrls = loopback
	cfg.AdvertisePeerUrls = loopback
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	cfg.UnsafeNoFsync = true
	cfg.EnableGRPCGateway = false
	cfg.WatchProgressNotifyInterval = 5 * time.Second // as kubeadm sets it
	cfg.LogLevel = "error"
	cfg.LogOutputs = []string{filepath.Join(c.Dir, "etcd.log")}

	etcd, err := embed.StartEtcd(cfg)
	if err != nil {
		return "", err
	}
	c.controlPlane.etcd = etcd
	c.controlPlane.stopEtcd = c.onStop(etcd.Close)
	select {
	case <-etcd.Server.ReadyNotify():
		return "http://" + etcd.Clients[0].Addr().String(), nil
	case err := <-etcd.Err():
		return "", err
	case <-time.After(patience):
		return "", errors.New("it did not become ready")
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
