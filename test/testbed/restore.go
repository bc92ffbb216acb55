package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
)

// controlPlane holds what Restore needs to stop each component and start it again.
type controlPlane struct {
	options Options

	etcd     *embed.Etcd
	stopEtcd func()

	apiServer      *task
	apiServerFlags []string
	address        string

	controllers *task
}

// A Backup is a snapshot of etcd's database, as "etcdctl snapshot save" takes.
type Backup []byte

// Backup takes a snapshot of the running etcd.
func (c *Cluster) Backup() (Backup, error) {
	snapshot := c.controlPlane.etcd.Server.Backend().Snapshot()
	var content bytes.Buffer
	_, err := snapshot.WriteTo(&content)
	return content.Bytes(), errors.Join(err, snapshot.Close())
}

// Restore stops the control plane, takes etcd back to a backup, and starts the
// control plane again at the same address. Resource versions go back too, as with
// "etcdutl snapshot restore" by default. Services and schedulers keep running.
func (c *Cluster) Restore(ctx context.Context, backup Backup) error {
	c.controlPlane.controllers.stop()
	c.controlPlane.apiServer.stop()
	c.controlPlane.stopEtcd()

	if err := restoreDataDir(c.etcdDir(), backup); err != nil {
		return fmt.Errorf("restoring etcd: %w", err)
	}
	etcd, err := c.startEtcd(ctx)
	if err != nil {
		return fmt.Errorf("etcd: %w", err)
	}
	opts, err := c.prepareAPIServer(ctx, etcd)
	if err == nil {
		err = c.runAPIServer(ctx, opts)
	}
	if err != nil {
		return fmt.Errorf("kube-apiserver: %w", err)
	}
	return c.startControllers(ctx, c.controlPlane.options)
}

// restoreDataDir leaves in dir the backup's keys and nothing of its Raft state,
// so that etcd starts a new cluster with them.
func restoreDataDir(dir string, backup Backup) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	path := datadir.ToBackendFileName(dir)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path, backup, 0o600); err != nil {
		return err
	}
	database := backend.NewDefaultBackend(zap.NewNop(), path)
	// etcd would skip every entry of the new log up to the old one's index.
	tx := database.BatchTx()
	tx.LockOutsideApply()
	tx.UnsafeDelete(schema.Meta, schema.MetaConsistentIndexKeyName)
	tx.UnsafeDelete(schema.Meta, schema.MetaTermKeyName)
	tx.Unlock()
	err := schema.NewMembershipBackend(zap.NewNop(), database).TrimMembershipFromBackend()
	return errors.Join(err, database.Close())
}
