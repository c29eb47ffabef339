package streams

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATrimIsPutOffUntilAMissingConsumerIsBack(t *testing.T) {
	s := open(t)
	ctx, stop := context.WithCancel(t.Context())
	var tidying sync.WaitGroup
	defer tidying.Wait()
	defer stop()
	require.NoError(t, s.js.DeleteConsumer(ctx, routedStream, wideDurable.name))
	require.NoError(t, s.tidy(ctx, map[string]uint64{}, 0), "there is nothing to trim")
	appendSome(t, s, routedStream, routedLiveSubject, 1)
	finish(t, s, signerDurable, 1)
	require.ErrorIs(t, s.tidy(ctx, map[string]uint64{}, 0), errPutOff)
	require.Len(t, contents(t, s, routedStream), 1)

	tidying.Go(func() { assert.NoError(t, s.Tidy(ctx, func() uint64 { return 0 })) })
	_, err := s.ensure(ctx, wideDurable)
	require.NoError(t, err)
	require.NoError(t, await(ctx, func() (bool, error) {
		state, err := s.state(ctx, routedStream, "")
		return state.Msgs == 0, err
	}))
}
