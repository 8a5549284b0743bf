// Gateways mix the names of the APIs that they translate, so every dialect reads counts and costs under all of them.

import { asAmount, asList, asObject, asText, isObject, type JsonObject } from '../support/json.ts'
import { type Answer, inMs, learn, type Pass, type Usage } from './answer.ts'

const CACHED = ['cached_tokens', 'cache_read_input_tokens', 'cache_read_tokens', 'prompt_cache_hit_tokens']
const WRITTEN = ['cache_write_tokens', 'cache_creation_tokens', 'cache_creation_input_tokens']
const REASONING = ['reasoning_tokens', 'thinking_tokens']

const TICKS_PER_USD = 1e10

/** The largest, since a name that a gateway does not fill is often there with a 0. */
function findCount(holders: unknown[], names: string[]): number | null {
  const counts = holders.flatMap((holder) => names.flatMap((name) => asAmount(asObject(holder)[name]) ?? []))
  return counts.length > 0 ? Math.max(...counts) : null
}

function readCounts(usage: JsonObject, cacheBeside: boolean): Usage {
  const ofPrompt = [usage, usage.prompt_tokens_details, usage.input_tokens_details]
  const isOpenAiStyle = usage.input_tokens === undefined || findCount(ofPrompt, ['cached_tokens'])
  const byLifetime = [usage.cache_creation, ...ofPrompt.map((holder) => asObject(holder).cache_creation_token_details)]
  const writtenForHour = findCount(byLifetime, ['ephemeral_1h_input_tokens'])
  const writtenInParts = (writtenForHour ?? 0) + (findCount(byLifetime, ['ephemeral_5m_input_tokens']) ?? 0)
  const written = findCount(ofPrompt, WRITTEN)
  return {
    prompt: (cacheBeside && asAmount(usage.input_tokens)) || findCount([usage], ['prompt_tokens', 'input_tokens']),
    cached: findCount(ofPrompt, CACHED),
    written: writtenInParts > (written ?? 0) ? writtenInParts : written,
    writtenForHour,
    output: findCount([usage], ['completion_tokens', 'output_tokens']),
    reasoning: findCount([usage, usage.completion_tokens_details, usage.output_tokens_details], REASONING),
    total: asAmount(usage.total_tokens),
    cacheBeside: cacheBeside && (!isOpenAiStyle || Boolean(usage.cache_read_input_tokens && usage.input_tokens)),
  }
}

const inCache = ({ cached, written }: Pass) => (cached ?? 0) + (written ?? 0)

/** Usage is cumulative, so a count replaces the one before it. A 0 does so only where the tokens have moved to another count. */
function merge(before: Usage, after: Usage): Usage {
  const prompt = after.prompt ?? before.prompt
  const moved = { ...after, prompt, cached: after.cached ?? before.cached, written: after.written ?? before.written }
  const hasShrunk = (moved.prompt ?? 0) + inCache(moved) < (before.prompt ?? 0) + inCache(before)
  const latest = (name: keyof Pass | 'reasoning' | 'total') => after[name] || (before[name] ?? after[name] ?? null)
  return {
    ...moved,
    ...(hasShrunk && { prompt: latest('prompt'), cached: latest('cached'), written: latest('written') }),
    writtenForHour: latest('writtenForHour'),
    output: latest('output'),
    reasoning: latest('reasoning'),
    // An earlier total is not that of a later count.
    total: after.output ? after.total : latest('total'),
    cacheBeside: after.prompt === null ? before.cacheBeside : after.cacheBeside,
  }
}

/** A total that is off by no more than this is a rounding of the server's, or a stop token. */
const SLACK = 2

function sumPrompt(usage: Usage): number | null {
  const { prompt, output, total, cacheBeside } = usage
  if (prompt === null) return null
  const whole = prompt + inCache(usage)
  const isBeside = cacheBeside || prompt < inCache(usage) || total === whole + (output ?? 0)
  // No prompt has no tokens.
  return (isBeside ? whole : prompt) || null
}

/** The counts in common terms. Some servers count reasoning beside the output, or only in the total. */
export function sumUsage(usage: Usage): Pass & Pick<Usage, 'reasoning'> {
  const { cached, written, writtenForHour, output, reasoning, total } = usage
  const prompt = sumPrompt(usage)
  const known = prompt === null ? { prompt, cached: null, written: null } : { prompt, cached, written, writtenForHour }
  const rest = prompt !== null && total ? total - prompt - (output ?? 0) : 0
  if (reasoning) {
    const isBeside = output !== null && (reasoning > output || rest >= reasoning / 2)
    return { ...known, reasoning, output: isBeside ? output + Math.max(reasoning, rest) : output }
  }
  if (rest <= SLACK) return { ...known, reasoning, output }
  return output ? { ...known, reasoning: rest, output: output + rest } : { ...known, reasoning: null, output: rest }
}

function readCost(usage: JsonObject, answer: Answer): void {
  const ticks = asAmount(usage.cost_in_usd_ticks)
  const stated = asAmount(usage.cost) ?? asAmount(asObject(usage.cost).total_cost) ?? (ticks && ticks / TICKS_PER_USD)
  const upstream = asAmount(asObject(usage.cost_details).upstream_inference_cost)
  // On the user's own key, a gateway's cost is only its fee.
  if (usage.is_byok !== true) answer.costUsd = stated || (answer.costUsd ?? stated)
  else if (upstream) answer.costUsd = (stated ?? 0) + upstream
  else answer.feeUsd = stated ?? 0
}

/** Anthropic lists the passes beside the answer's own, such as a compaction, each with counts of its own. */
function readPasses(usage: JsonObject, answer: Answer): void {
  const listed = asList(usage.iterations).map(asObject)
  const further = listed.filter(({ type }) => type !== 'message')
  if (further.length === 0) return
  const own = further.length < listed.length || !answer.usage ? [] : [sumUsage(answer.usage)]
  answer.passes = [...own, ...listed.map((pass) => sumUsage(readCounts(pass, true)))]
  answer.hasUnpriced ||= further.some(({ model }) => asText(model) && model !== answer.model)
}

/** `cacheBeside`: this API's own name for the prompt's count leaves out what the cache read and wrote. */
export function readUsage(usage: unknown, answer: Answer, cacheBeside = false): void {
  if (!isObject(usage)) return
  const counts = readCounts(usage, cacheBeside)
  answer.usage = answer.usage ? merge(answer.usage, counts) : counts
  readCost(usage, answer)
  readPasses(usage, answer)
  answer.hasUnpriced ||= [...Object.values(asObject(usage.server_tool_use)), usage.num_search_queries].some(asAmount)
  learn(answer, {
    promptEvalMs: inMs(asAmount(usage.prompt_time), 1000),
    evalMs: inMs(asAmount(usage.completion_time), 1000),
  })
}
