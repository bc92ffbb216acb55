package testbed

import (
	"context"

	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/resourceclaim"
)

func (c *Cluster) newClaimController(ctx context.Context, factory informers.SharedInformerFactory) (controller, error) {
	resource := factory.Resource().V1()
	claims, err := resourceclaim.NewController(klog.FromContext(ctx), c.Client, factory.Core().V1().Pods(),
		factory.Scheduling().V1beta1().PodGroups(), resource.ResourceClaims(), resource.ResourceClaimTemplates())
	if err != nil {
		return nil, err
	}
	const workers = 4
	return func(ctx context.Context) { claims.Run(ctx, workers) }, nil
}

// StartClaimController runs the resource claim controller in a cluster that was started with NoControllers.
func (c *Cluster) StartClaimController(ctx context.Context) (stop func(), err error) {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	run, err := c.newClaimController(ctx, factory)
	if err != nil {
		return nil, err
	}
	return c.spawn(func(ctx context.Context) error {
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		run(ctx)
		return nil
	}).stop, nil
}
