// The stored forms of a call summary. A saved result holds it as it is. A call snapshot lays it out for a reviewer: by
// step, with what all the inputs share said once, and without the fields that have their default value.

import * as v from 'valibot'
import type { CallKind } from '../protocol/dialect.ts'
import type { ProviderName } from '../protocol/provider-names.ts'
import { AMOUNTS, type CallSummary } from '../result/call-summary.ts'
import type { Extent } from '../stats/extent.ts'
import { asList, asObject, canonical, type JsonObject } from '../support/json.ts'
import { amount, maybeText, number, openName, texts } from './schemas.ts'

const DEFAULTS = {
  input: { runs: 1 },
  step: { labelled: false, hint: null, cacheRouting: {}, reusesConnection: null },
  usage: {
    ...Object.fromEntries(AMOUNTS.map((name) => [name, 0])),
    settings: {},
    cheapestSettings: {},
    uncachedBecause: null,
    streamed: false,
    background: false,
    aborted: false,
    atOnce: 1,
    waitsFor: [],
    startsWith: null,
  },
}

const setting = v.union([v.string(), number, v.boolean()])
const settings = v.record(v.string(), setting)

/** Takes the schema of an extent, because results and call snapshots store extents differently. */
export const callSummary = (extent: v.GenericSchema<unknown, Extent>) =>
  v.looseObject({
    inputs: v.array(
      v.looseObject({
        id: v.string(),
        label: v.optional(v.string()),
        runs: amount,
        streamsThrough: v.nullable(v.boolean()),
        usage: v.record(
          v.string(),
          v.looseObject({
            ...v.entriesFromList(AMOUNTS, extent),
            settings,
            cheapestSettings: v.record(v.string(), v.nullable(setting)),
            ...v.entriesFromList(['uncachedBecause', 'startsWith'], maybeText),
            ...v.entriesFromList(['streamed', 'background'], v.boolean()),
            aborted: v.nullable(v.boolean()),
            atOnce: amount,
            mostInFlight: v.optional(amount),
            waitsFor: texts,
          }),
        ),
      }),
    ),
    steps: v.array(
      v.looseObject({
        ...v.entriesFromList(['step', 'hashes'], v.string()),
        kind: openName<CallKind>(),
        provider: openName<ProviderName>(),
        ...v.entriesFromList(['model', 'hint'], maybeText),
        labelled: v.boolean(),
        cacheRouting: settings,
        reusesConnection: v.nullable(v.picklist(['mostly', 'sometimes', 'never'])),
      }),
    ),
  })

const pick = (object: object, keep: (field: string, value: unknown) => boolean): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([field, value]) => keep(field, value)))

const withoutDefaults = (object: object, defaults: JsonObject) =>
  pick(object, (field, value) => !(field in defaults) || canonical(value) !== canonical(defaults[field]))

/** Says once the fields that are equal for all inputs, and puts the others under `byInput`. */
function foldInputs(byId: [id: string, fields: JsonObject][], defaults: JsonObject): JsonObject {
  const shared = pick(byId[0]?.[1] ?? {}, (field, value) => {
    const text = canonical(value)
    return byId.every(([, fields]) => canonical(fields[field]) === text)
  })
  const own = byId.map(
    ([id, fields]) =>
      [
        id,
        withoutDefaults(
          pick(fields, (field) => !(field in shared)),
          defaults,
        ),
      ] as const,
  )
  const byInput = own.filter(([, fields]) => Object.keys(fields).length > 0)
  return { ...withoutDefaults(shared, defaults), ...(byInput.length > 0 && { byInput: Object.fromEntries(byInput) }) }
}

/** Lays a summary out for the file. Its extents must already be in their stored form. */
export function foldSummary({ inputs, steps }: CallSummary, keepsRuns: boolean): JsonObject {
  const usages = new Map(steps.map(({ step }) => [step, [] as [string, JsonObject][]]))
  for (const { id, usage } of inputs)
    for (const [step, { mostInFlight, ...used }] of Object.entries(usage))
      usages.get(step)?.push([id, { ...used, aborted: used.aborted === true }])
  return {
    inputs: inputs.map(({ id }) => id),
    ...foldInputs(
      inputs.map(({ id, runs, streamsThrough }) => [id, { runs: keepsRuns ? runs : 1, streamsThrough }]),
      DEFAULTS.input,
    ),
    steps: steps.map((step) => {
      const byId = usages.get(step.step) ?? []
      const onlyInputs = byId.length < inputs.length ? byId.map(([id]) => id) : undefined
      return { ...withoutDefaults(step, DEFAULTS.step), onlyInputs, ...foldInputs(byId, DEFAULTS.usage) }
    }),
  }
}

/** The reverse of `foldSummary`, for an entry that has not been validated yet. */
export function unfoldSummary({ inputs, steps, byInput, runs = 1, streamsThrough, ...rest }: JsonObject): JsonObject {
  const usages = new Map(asList(inputs).map((id) => [id, [] as [unknown, JsonObject][]]))
  const unfoldStep = (stored: unknown) => {
    const { onlyInputs = inputs, byInput: own, ...fields } = asObject(stored)
    const shared = { ...DEFAULTS.usage, ...pick(fields, (field) => field in DEFAULTS.usage) }
    for (const id of asList(onlyInputs))
      usages.get(id)?.push([fields.step, { ...shared, ...asObject(asObject(own)[String(id)]) }])
    return { ...DEFAULTS.step, ...pick(fields, (field) => !(field in DEFAULTS.usage)) }
  }
  return {
    ...rest,
    steps: Array.isArray(steps) ? steps.map(unfoldStep) : steps,
    inputs: Array.isArray(inputs)
      ? [...usages].map(([id, usage]) => ({
          id,
          runs,
          streamsThrough,
          ...asObject(asObject(byInput)[String(id)]),
          usage: Object.fromEntries(usage),
        }))
      : inputs,
  }
}
