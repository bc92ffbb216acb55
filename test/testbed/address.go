package testbed

import (
	"context"
	"net"
	"sync"
)

// anyLoopbackPort asks the kernel for a free port.
const anyLoopbackPort = "127.0.0.1:0"

// reservations are kept from the garbage collector, which would close them.
var reservations struct {
	sync.Mutex
	connections []net.Conn
}

// FreeAddress returns a loopback address that nothing listens on. It keeps a connection open there until
// the process ends, so Linux gives the port only to who asks for it by number, such as a server that restarts.
func FreeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyLoopbackPort)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	server, err := listener.Accept()
	if err != nil {
		_ = client.Close()
		return "", err
	}
	reservations.Lock()
	defer reservations.Unlock()
	reservations.connections = append(reservations.connections, client, server)
	return address, nil
}

// orFreeAddress returns address, or a free one if that is empty.
func orFreeAddress(ctx context.Context, address string) (string, error) {
	if address != "" {
		return address, nil
	}
	return FreeAddress(ctx)
}
