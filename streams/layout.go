// Package streams defines every JetStream stream, subject and consumer, and
// reads and appends their records. No other package spells a subject.
//
//	EVENTS ▶ fanout ▶ ROUTED ▶ signer ▶ DELIVERIES ▶ delivery ▶ ATTEMPTS ▶ health ▶ CONFIG
//	                                                  ⇅ RETRIES, LANES   ▶ DLQ
package streams

import (
	"hash/fnv"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/pkg/ident"
)

// FormatVersion is the layout that this program writes. It refuses a store of a
// later one.
const FormatVersion = 1

// Partitions is the number of groups that endpoints hash to. It is part of the
// format.
const Partitions = 16

const (
	eventsStream     = "EVENTS"
	routedStream     = "ROUTED"
	deliveriesStream = "DELIVERIES"
	retriesStream    = "RETRIES"
	lanesStream      = "LANES"
	attemptsStream   = "ATTEMPTS"
	deadStream       = "DLQ"
	configStream     = "CONFIG"
	jobsStream       = "JOBS"
	stateStream      = "STATE"
	bindingsStream   = "BINDINGS"
)

// Subjects, or their starts with what follows in the comment.
const (
	eventsPrefix      = "maildeck.events."            // <application>.<type>
	routedLiveSubject = "maildeck.routed.live"        //
	routedWideSubject = "maildeck.routed.wide"        //
	routedBulkSubject = "maildeck.routed.bulk"        //
	routedLateSubject = "maildeck.routed.late"        //
	deliveriesPrefix  = "maildeck.deliveries."        // <partition>
	retriesPrefix     = "maildeck.retries."           // <partition>
	lanesPrefix       = "maildeck.lanes."             // <partition>.endpoint.<id> or <partition>.wait.<ms>
	routineSubject    = "maildeck.attempts.routine"   //
	troubledPrefix    = "maildeck.attempts.troubled." // <partition>
	amendedPrefix     = "maildeck.attempts.amended."  // <sequence>
	deadPrefix        = "maildeck.dlq."               // <application>.<endpoint>.<cause>
	configSubject     = "maildeck.config"             //
	snapshotSubject   = "maildeck.snapshot"           //
	jobQueuedPrefix   = "maildeck.jobs.queued."       // <job>
	jobStatePrefix    = "maildeck.jobs.state."        // <job>
	jobErasurePrefix  = "maildeck.jobs.erasure."      // <job>
	statePrefix       = "maildeck.state."             // one of the next eight
	consumerPrefix    = "maildeck.state.consumer."    // <durable>
	lanePlacePrefix   = "maildeck.state.lane."        // as for lanes
	streakPrefix      = "maildeck.state.streak."      // <endpoint>
	rosterPrefix      = "maildeck.state.roster."      // <service>
	holdSubject       = "maildeck.state.hold"         //
	expiredSubject    = "maildeck.state.expired"      //
	unlistedSubject   = "maildeck.state.dlq.unlisted" //
	wipedSubject      = "maildeck.state.dlq.wiped"    //
	bindingsSubject   = "maildeck.bindings"           //

	// These are not stored.
	signSubject     = "maildeck.calls.sign"
	progressSubject = "maildeck.calls.progress"
	crowdedSubject  = "maildeck.calls.crowded"
	parkingSubject  = "maildeck.calls.parking"
	inboxPrefix     = "maildeck.inbox"
)

// Queues returns the streams of which a message that is consumed twice only makes a copy, which
// delivery drops. EVENTS is not one: fan-out would route by the configuration of the second time.
func Queues() []string { return []string{routedStream, deliveriesStream} }

// EventSubject returns the subject that an event is published to.
func EventSubject(application, eventType string) string {
	return eventsPrefix + application + "." + eventType
}

// PartitionOf returns the partition that owns an endpoint's deliveries.
func PartitionOf(endpointID string) int {
	hash := fnv.New32a()
	hash.Write([]byte(endpointID))
	return int(hash.Sum32() % Partitions)
}

const formatKey = "maildeck.format"

// layout returns every stream. All use limits retention and are trimmed by us,
// because on a work queue each acknowledgement is a disk sync. CONFIG is first:
// it carries the format version.
func layout(opts Options) []jetstream.StreamConfig {
	configs := []jetstream.StreamConfig{
		{Name: configStream, Subjects: []string{configSubject, snapshotSubject}, AllowDirect: true, Metadata: map[string]string{formatKey: strconv.Itoa(FormatVersion)}},
		{Name: eventsStream, Subjects: []string{eventsPrefix + ">"}, Duplicates: opts.DuplicateWindow},
		{Name: routedStream, Subjects: []string{routedLiveSubject, routedWideSubject, routedBulkSubject, routedLateSubject, sealSubject(routedStream)}},
		{Name: deliveriesStream, Subjects: []string{deliveriesPrefix + "*"}},
		{Name: retriesStream, Subjects: []string{retriesPrefix + "*"}},
		{Name: lanesStream, Subjects: []string{lanesPrefix + ">"}, AllowDirect: true},
		{Name: attemptsStream, Subjects: []string{routineSubject, troubledPrefix + "*", amendedPrefix + "*"}},
		{Name: deadStream, Subjects: []string{deadPrefix + ">"}},
		{Name: jobsStream, Subjects: []string{jobQueuedPrefix + "*", jobStatePrefix + "*", jobErasurePrefix + "*"}, MaxMsgsPerSubject: 1, MaxAge: 30 * 24 * time.Hour},
		{Name: stateStream, Subjects: []string{statePrefix + ">"}, MaxMsgsPerSubject: 1},
		{Name: bindingsStream, Subjects: []string{bindingsSubject}, Duplicates: bindingsKept, MaxAge: bindingsKept},
	}
	for i := range configs {
		c := &configs[i]
		c.Storage, c.Retention, c.Discard = jetstream.FileStorage, jetstream.LimitsPolicy, jetstream.DiscardNew
		c.Replicas, c.AllowAtomicPublish = opts.Replicas, true
	}
	return configs
}

// filterToken turns a user's id into one token of a filter: any if it is empty,
// and one that matches nothing if it could be read as more than a token.
func filterToken(id string) string {
	switch {
	case id == "":
		return "*"
	case ident.Valid(id, 64, ""):
		return id
	default:
		return "~"
	}
}
