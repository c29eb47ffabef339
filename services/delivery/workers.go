package delivery

import "time"

// assign gives an attempt to the worker that is just ending one, or to an idle or a new one.
// It is called under the lock.
func (t *term) assign(a *attempt) {
	if t.successor != nil {
		*t.successor, t.successor = a, nil
		return
	}
	select {
	case t.idleWorkers <- a:
	default:
		go t.work(a)
	}
}

// work runs attempts for as long as they keep coming, as a new goroutine for each, and the
// growing of its stack, took 7% of the CPU.
func (t *term) work(next *attempt) {
	const idleFor = time.Second
	for {
		for next != nil {
			next = next.run()
		}
		select {
		case next = <-t.idleWorkers:
		case <-time.After(idleFor):
			return
		}
	}
}
