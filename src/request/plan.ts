import type * as v from 'valibot'
import { DEFAULTS } from '../engine/options.ts'
import type { CallSpec } from '../protocol/dialect.ts'
import { isScoring, PROVIDER_NAMES } from '../protocol/provider-names.ts'
import { type Endpoint, resolveEndpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, withoutUndefined } from '../support/json.ts'
import { validate } from '../support/validate.ts'
import { benchmarkSchema } from './options.ts'

type CheckedOptions = v.InferOutput<typeof benchmarkSchema>

type RequestDefaults = 'provider' | 'maxTokens' | 'temperature' | 'seed' | 'promptCache'
type Defaulted = RequestDefaults | 'runs' | 'mode' | 'warmup' | 'concurrency' | 'timeoutMs'

/** The options whose defaults depend on the workload, as the user gave them. */
type GivenOptions = Pick<CheckedOptions, 'runs' | 'concurrency' | 'maxInFlight' | 'maxTokens'>

/** A benchmark's validated options, with defaults. Under `rate`, `concurrency` is the limit on open calls. */
export type Plan = CheckedOptions & { [K in Defaulted]: Exclude<CheckedOptions[K], undefined> } & {
  given: GivenOptions
}

export function makePlan(options: unknown, caller: string): Plan {
  const given = withoutUndefined(validate(benchmarkSchema, options, caller))
  const { provider = 'ollama', mode = 'warm', concurrency = 1, rate, maxInFlight } = given
  const plan: Plan = {
    provider,
    mode,
    runs: Math.max(DEFAULTS.runs, concurrency),
    warmup: mode === 'warm' ? concurrency : 0,
    maxTokens: DEFAULTS.maxTokens,
    ...(isScoring(given.endpoint) ? { temperature: null, seed: null } : PROVIDERS[provider].defaults),
    promptCache: 'miss',
    timeoutMs: DEFAULTS.timeoutMs,
    ...(given.shard && { lock: false }),
    ...given,
    given: { runs: given.runs, concurrency: given.concurrency, maxInFlight, maxTokens: given.maxTokens },
    concurrency: rate === undefined ? concurrency : (maxInFlight ?? DEFAULTS.maxInFlight),
  }
  const problem = inputConflictIn(plan) ?? conflictIn(given, plan)
  return problem ? fail(`${caller}: ${problem}`) : plan
}

function scoringConflictIn(plan: Plan): string | undefined {
  const { endpoint, input, query } = plan
  const idle = (['prompt', 'messages', 'system', 'temperature', 'seed'] as const).find(
    (option) => (plan[option] ?? null) !== null,
  )
  if (idle || plan.maxTokens !== DEFAULTS.maxTokens)
    return `endpoint '${endpoint}' generates nothing, so it has no "${idle ?? 'maxTokens'}". Its texts go in "input".`
  if (plan.workload && (input || endpoint === 'rerank'))
    return `a workload's prompts can be embedded, but take the place of "input" and cannot be reranked.`
  if (!input && !plan.workload) return `endpoint '${endpoint}' needs its texts in "input".`
  if (endpoint === 'rerank') return query ? undefined : `endpoint 'rerank' needs a "query".`
  return query && `"query" is for endpoint 'rerank'. Leave it out.`
}

function inputConflictIn(plan: Plan): string | undefined {
  const { provider, endpoint, prompt, messages, system } = plan
  if (endpoint && !PROVIDERS[provider].routes?.[endpoint]) {
    const others = PROVIDER_NAMES.filter((name) => PROVIDERS[name].routes?.[endpoint])
    return `the provider '${provider}' has no endpoint '${endpoint}'. These have: ${others.join(', ')}.`
  }
  if (isScoring(endpoint)) return scoringConflictIn(plan)
  if (plan.input || plan.query)
    return `"input" and "query" are for endpoint 'embeddings' or 'rerank'. A chat takes "prompt".`
  if (endpoint && (messages || system))
    return `endpoint '${endpoint}' takes a bare "prompt", with no "messages" or "system".`
  if (plan.workload) return (prompt || messages) && '"workload" takes the place of "prompt" and "messages". Give one.'
  if (!prompt && !messages) return '"prompt" or "messages" is required.'
  return prompt && messages && 'give "prompt" or "messages", not both.'
}

function conflictIn(given: CheckedOptions, plan: Plan): string | undefined {
  const { label, lacks } = PROVIDERS[plan.provider]
  const loaded = given.rate !== undefined || plan.concurrency > 1
  if (given.rate && (given.concurrency ?? 1) > 1)
    return 'give "concurrency" or "rate", not both. To cap the calls in flight under "rate", use "maxInFlight".'
  if (given.arrivals && !given.rate) return '"arrivals" spaces the calls of "rate". Give that too, or leave it out.'
  if (given.shard && plan.mode !== 'warm') return `shards would unload each other's model, so mode must be 'warm'.`
  if (plan.mode !== 'warm' && loaded)
    return `mode '${plan.mode}' measures one call at a time. Leave out "concurrency" and "rate".`
  if (plan.serverCpu && loaded)
    return `"serverCpu" is for one call at a time, since calls that overlap share the server's CPU time. Leave out "concurrency" and "rate".`
  if (plan.mode === 'cold-then-warm' && plan.runs < 2) return `mode 'cold-then-warm' needs at least 2 runs.`
  if (lacks.includes('contextLength') && given.contextLength)
    return `${label} has no way to set "contextLength" in a request. Set it on the server, and leave it out here.`
  if (lacks.includes('seed') && typeof given.seed === 'number') return `${label} has no "seed". Leave it out.`
  if (given.body?.model !== undefined) return 'give the model in "model", not in "body".'
  return undefined
}

/** The options that identify a request, except for its prompts, their times and the server's address. */
export function pickRequest(plan: Plan): JsonObject {
  const { provider, endpoint, input, query, model, system, maxTokens, contextLength, temperature, seed, body } = plan
  const { promptCache, mode, runs, concurrency } = plan
  const request = { provider, endpoint, input, query, model, system, maxTokens, contextLength, temperature, seed, body }
  return { ...request, promptCache, mode, runs, concurrency }
}

export function listInputs({ prompt, query, messages = [] }: Plan): [CallSpec['input'], ...CallSpec['input'][]] {
  const [first = messages, ...rest] = [prompt ?? query ?? []].flat()
  return [first, ...rest]
}

export const planEndpoint = (plan: Plan): Endpoint => resolveEndpoint(PROVIDERS[plan.provider], plan)
