// Package sentinelbridge joins hotlimit to sentinel-golang, in both directions.
// [Install] makes every sentinel.Entry call obey a registry's rules, and
// [NewDataSource] delivers Sentinel's own rules from any watcher.Source.
package sentinelbridge

import (
	"context"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// The attachments, given with sentinel.WithAttachment, that describe a call. Any
// attachment is also the key of its name.
const (
	OriginAttachment   = "origin"   // the calling application, for rules with a limitApp
	EntranceAttachment = "entrance" // the way the call came, for rules with strategy 2
)

// slotOrder comes after all of Sentinel's own checks, so a call that one of them
// blocks costs no quota.
const slotOrder = circuitbreaker.RuleCheckSlotOrder + 1000

// Install adds reg's rules to Sentinel's global chain, beside the application's
// own. The batch count is a call's cost, and its arguments are the keys "arg0",
// "arg1" and so on. A refusal is a BlockError whose TriggeredValue is the
// [*registry.Refusal]. Exit frees the slot.
//
// Call it at start-up: Sentinel's chain has no lock, and no way to remove a slot.
// Installing a registry twice charges each call once.
func Install(reg *registry.Registry) { InstallOn(sentinel.GlobalSlotChain(), reg) }

// InstallOn is [Install] for a chain that is passed with sentinel.WithSlotChain.
func InstallOn(chain *base.SlotChain, reg *registry.Registry) { chain.AddRuleCheckSlot(slot{reg}) }

type slot struct{ registry *registry.Registry }

func (slot) Order() uint32 { return slotOrder }

func (s slot) Check(ctx *base.EntryContext) *base.TokenResult {
	if _, charged := ctx.Data[s]; charged || ctx.Input.BatchCount == 0 {
		return nil
	}
	name, keys := ctx.Resource.Name(), inputKeys{ctx.Input}
	_, path := resource.Split(name)
	decision := s.registry.Decide(context.Background(), registry.Call{
		Resource: name,
		Origin:   keys.attachment(OriginAttachment),
		Entrance: keys.attachment(EntranceAttachment),
		Cost:     int(ctx.Input.BatchCount),
		Keys:     keys,
		Probe:    guard.IsProbe(path),
	})
	if !decision.Admitted() {
		return block(&decision)
	}
	if permit := decision.Permit; permit != (registry.Permit{}) {
		ctx.Data[s] = struct{}{}
		// Sentinel exits an entry that a later slot blocks, so this covers that too.
		ctx.Entry().WhenExit(func(_ *base.SentinelEntry, ctx *base.EntryContext) error {
			permit.Release()
			delete(ctx.Data, s) // Sentinel reuses the map only if it is empty
			return nil
		})
	}
	return nil
}

// block gives a refusal the type that Sentinel's own rule of that kind would.
func block(d *registry.Decision) *base.TokenResult {
	kind := base.BlockTypeFlow
	switch {
	case d.Rule == nil: // a batch count too large for an int
		return base.NewTokenResultBlockedWithCause(kind, d.Reason.String(), nil, d.Err())
	case d.Rule.Key != "":
		kind = base.BlockTypeHotSpotParamFlow
	case d.Rule.Grade == rules.Concurrency:
		kind = base.BlockTypeIsolation
	}
	return base.NewTokenResultBlockedWithCause(kind, d.Reason.String(), triggeredRule{d.Rule}, d.Err())
}

// triggeredRule is a rule as a [base.SentinelRule].
type triggeredRule struct{ *rules.Rule }

func (r triggeredRule) ResourceName() string { return r.Resource }
