// Schemas that several stored formats share. They are separate from the options' schemas, which may change.

import * as v from 'valibot'
import type { CallKind } from '../protocol/dialect.ts'
import type { ErrorKind } from '../protocol/exchange.ts'
import type { ProviderName, RouteName } from '../protocol/provider-names.ts'
import type { Conditions } from '../result/types.ts'
import type { Extent } from '../stats/extent.ts'

/** The bound admits any real measurement, and keeps sums and squares finite. */
export const number = v.custom<number>((value) => typeof value === 'number' && Math.abs(value) < 1e100)
export const amount = v.pipe(number, v.minValue(0))
export const maybeNumber = v.nullable(number)
export const maybeText = v.nullable(v.string())
export const texts = v.array(v.string())

/** A name from a set that later releases may extend, such as providers or warning codes. Any string is accepted. */
export const openName = <Name extends string>() => v.custom<Name>((value) => typeof value === 'string')

export const failureEntries = { kind: openName<ErrorKind>(), message: v.string(), status: v.optional(number) }

export const rowEntries = { tag: v.optional(v.string()), ...v.entriesFromList(['row', 'turn'], v.optional(number)) }

export const remarks = <Code extends string>() =>
  v.array(v.looseObject({ code: openName<Code>(), message: v.string() }))

const ofServerAndRequest = {
  provider: openName<ProviderName>(),
  ...v.entriesFromList(['url', 'model', 'digest', 'quantization', 'server', 'serverVersion', 'promptHash'], maybeText),
  ...v.entriesFromList(['contextLength', 'gpuShare', 'temperature', 'seed', 'maxTokens'], maybeNumber),
  ...v.entriesFromList(['memoryBytes', 'slots'], v.nullish(number, null)),
}

/** The conditions that are not computed from samples. Both results and recordings store them. */
export const knownConditions = {
  ...ofServerAndRequest,
  proxy: v.nullish(v.string(), null),
  endpoint: v.nullish(openName<RouteName>(), null),
  hardware: maybeText,
  ...v.entriesFromList(['machineWait', 'otherLoad'], v.nullish(number, null)),
  mode: v.nullable(v.picklist(['warm', 'cold', 'cold-then-warm'])),
  concurrency: maybeNumber,
  rate: maybeNumber,
  arrivals: v.nullish(openName<NonNullable<Conditions['arrivals']>>(), null),
  durationMs: v.nullish(number, null),
  ...v.entriesFromList(['shard', 'workload'], v.nullish(v.string(), null)),
  sharedPrefix: v.optional(v.boolean(), false),
  promptCache: v.nullable(v.picklist(['miss', 'allow'])),
  cachePrefix: v.boolean(),
  adjusted: texts,
  measuredAt: maybeText,
}

export const steps = v.array(
  v.looseObject({
    step: v.string(),
    kind: openName<CallKind>(),
    key: v.string(),
    conditions: v.looseObject({ ...ofServerAndRequest, askedContextLength: maybeNumber, loopback: v.boolean() }),
  }),
)

/** `extent` is the schema of a min, median and max, which results and call snapshots store in different forms. */
export const callShape = (extent: v.GenericSchema<unknown, Extent>) =>
  v.looseObject({
    calls: extent,
    streamsThrough: v.nullable(v.boolean()),
    steps: v.array(
      v.looseObject({
        step: v.string(),
        kind: openName<CallKind>(),
        models: texts,
        mark: v.string(),
        ends: v.optional(v.string()),
        ...v.entriesFromList(['calls', 'atOnce'], extent),
        maxTokens: v.nullable(extent),
        streamed: v.boolean(),
        ...v.entriesFromList(['systemBytes', 'toolBytes', 'messageBytes'], extent),
        prefixBytes: maybeNumber,
        waitsFor: texts,
        startsWith: maybeText,
      }),
    ),
  })
