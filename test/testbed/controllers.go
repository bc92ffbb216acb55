package testbed

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	"k8s.io/kubernetes/pkg/controller/volume/pvcprotection"
	"k8s.io/kubernetes/pkg/controller/volume/pvprotection"
)

// A controller runs until its context ends.
type controller func(context.Context)

// startControllers starts the controllers and the stand-ins, on informers that they share.
func (c *Cluster) startControllers(ctx context.Context, opts Options) error {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	synced := make(chan struct{})

	manager := c.spawn(func(ctx context.Context) error {
		controllers, err := c.newControllers(ctx, factory, opts)
		if err != nil {
			return err
		}
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		defer c.provisioner.reset()
		factory.WaitForCacheSync(ctx.Done())
		close(synced)

		var running sync.WaitGroup
		for _, run := range controllers {
			running.Go(func() { run(ctx) })
		}
		running.Wait()
		return nil
	})
	c.controlPlane.controllers = manager
	select {
	case <-synced:
		return nil
	case <-manager.done:
		return fmt.Errorf("controllers: %w", manager.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// newControllers also registers the stand-ins, which are only event handlers.
func (c *Cluster) newControllers(
	ctx context.Context, factory informers.SharedInformerFactory, opts Options,
) ([]controller, error) {
	logger := klog.FromContext(ctx)
	core := factory.Core().V1()

	accounts, err := serviceaccount.NewServiceAccountsController(logger, core.ServiceAccounts(), core.Namespaces(),
		c.Client, serviceaccount.DefaultServiceAccountsControllerOptions())
	if err != nil {
		return nil, err
	}
	runAccounts := func(ctx context.Context) { accounts.Run(ctx, 1) }
	if opts.NoControllers {
		return []controller{runAccounts}, nil
	}

	volumes, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
		KubeClient:                c.Client,
		SyncPeriod:                cmp.Or(opts.ControllerResync, 5*time.Second),
		VolumeInformer:            core.PersistentVolumes(),
		ClaimInformer:             core.PersistentVolumeClaims(),
		ClassInformer:             factory.Storage().V1().StorageClasses(),
		PodInformer:               core.Pods(),
		NodeInformer:              core.Nodes(),
		EnableDynamicProvisioning: true,
	})
	if err != nil {
		return nil, err
	}
	pvcProtection, err := pvcprotection.NewPVCProtectionController(logger, core.PersistentVolumeClaims(), core.Pods(),
		c.Client)
	if err != nil {
		return nil, err
	}
	pvProtection, err := pvprotection.NewPVProtectionController(logger, core.PersistentVolumes(), c.Client)
	if err != nil {
		return nil, err
	}

	resourceClaims, err := c.newClaimController(ctx, factory)
	if err != nil {
		return nil, err
	}

	if err := c.provisioner.watch(ctx, core.PersistentVolumeClaims().Informer()); err != nil {
		return nil, err
	}
	if err := finishPodDeletions(ctx, c.Client, core.Pods().Informer()); err != nil {
		return nil, err
	}
	if err := liftNotReadyTaints(ctx, c.Client, core.Nodes().Informer()); err != nil {
		return nil, err
	}
	return []controller{
		runAccounts,
		volumes.Run,
		resourceClaims,
		func(ctx context.Context) { pvcProtection.Run(ctx, 1) },
		func(ctx context.Context) { pvProtection.Run(ctx, 1) },
	}, nil
}

// onChange calls handle with each object that is added or updated.
func onChange[T runtime.Object](informer cache.SharedInformer, handle func(T)) error {
	changed := func(object any) {
		if typed, ok := object.(T); ok {
			handle(typed)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, object any) { changed(object) },
	})
	return err
}
