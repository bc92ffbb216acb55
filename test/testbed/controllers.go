package testbed

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
)

// startControllers starts the PersistentVolume controller and the two stand-ins,
// on informers that they share.
func (c *Cluster) startControllers(ctx context.Context, resync time.Duration) error {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	core := factory.Core().V1()
	synced := make(chan struct{})

	controllers := c.spawn(func(ctx context.Context) error {
		volumes, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
			KubeClient:                c.Client,
			SyncPeriod:                resync,
			VolumeInformer:            core.PersistentVolumes(),
			ClaimInformer:             core.PersistentVolumeClaims(),
			ClassInformer:             factory.Storage().V1().StorageClasses(),
			PodInformer:               core.Pods(),
			NodeInformer:              core.Nodes(),
			EnableDynamicProvisioning: true,
		})
		if err != nil {
			return err
		}
		if err := c.provisioner.watch(ctx, core.PersistentVolumeClaims().Informer()); err != nil {
			return err
		}
		if err := finishPodDeletions(ctx, c.Client, core.Pods().Informer()); err != nil {
			return err
		}
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		defer c.provisioner.reset()
		factory.WaitForCacheSync(ctx.Done())
		close(synced)
		volumes.Run(ctx)
		return nil
	})
	select {
	case <-synced:
		return nil
	case <-controllers.done:
		return fmt.Errorf("controllers: %w", controllers.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
