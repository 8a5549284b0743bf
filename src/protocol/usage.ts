// Gateways mix the field names of the APIs that they translate, so every dialect reads usage under all known names.

import { asAmount, asList, asObject, asText, isObject, type JsonObject } from '../support/json.ts'
import { type Answer, type BilledPass, inMs, type Usage, updateAnswer } from './answer.ts'

const CACHED = ['cached_tokens', 'cache_read_input_tokens', 'cache_read_tokens', 'prompt_cache_hit_tokens']
const WRITTEN = ['cache_write_tokens', 'cache_creation_tokens', 'cache_creation_input_tokens']
const REASONING = ['reasoning_tokens', 'thinking_tokens']

const TICKS_PER_USD = 1e10

/** Takes the largest count, because gateways often send 0 under the names that they do not use. */
function findCount(holders: unknown[], names: string[]): number | null {
  const counts = holders.flatMap((holder) => names.flatMap((name) => asAmount(asObject(holder)[name]) ?? []))
  return counts.length > 0 ? Math.max(...counts) : null
}

function readCounts(usage: JsonObject, cacheBeside: boolean): Usage {
  const ofPrompt = [usage, usage.prompt_tokens_details, usage.input_tokens_details]
  const isOpenAiStyle = usage.input_tokens === undefined || findCount(ofPrompt, ['cached_tokens'])
  const byLifetime = ofPrompt
    .map(asObject)
    .flatMap((holder) => [
      holder.cache_creation,
      holder.cache_creation_token_details,
      holder.cache_write_tokens_details,
    ])
  const writtenFor12Hours = findCount(byLifetime, ['ttl_12h_tokens'])
  const writtenForHour = findCount(byLifetime, ['ephemeral_1h_input_tokens'])
  const writtenBriefly = findCount(byLifetime, ['ephemeral_5m_input_tokens', 'ttl_30m_tokens'])
  const writtenInParts = (writtenBriefly ?? 0) + (writtenForHour ?? 0) + (writtenFor12Hours ?? 0)
  const written = findCount(ofPrompt, WRITTEN)
  return {
    prompt: (cacheBeside && asAmount(usage.input_tokens)) || findCount([usage], ['prompt_tokens', 'input_tokens']),
    cached: findCount(ofPrompt, CACHED),
    written: writtenInParts > (written ?? 0) ? writtenInParts : written,
    writtenForHour,
    writtenFor12Hours,
    output: findCount([usage], ['completion_tokens', 'output_tokens']),
    reasoning: findCount([usage, usage.completion_tokens_details, usage.output_tokens_details], REASONING),
    total: asAmount(usage.total_tokens),
    cacheBeside: cacheBeside && (!isOpenAiStyle || Boolean(usage.cache_read_input_tokens && usage.input_tokens)),
  }
}

const inCache = ({ cached, written }: BilledPass) => (cached ?? 0) + (written ?? 0)

/**
 * Usage is cumulative, so a later count replaces an earlier one. A later 0 does so only if its tokens moved to another
 * count.
 */
function merge(before: Usage, after: Usage): Usage {
  const prompt = after.prompt ?? before.prompt
  const moved = { ...after, prompt, cached: after.cached ?? before.cached, written: after.written ?? before.written }
  const hasShrunk = (moved.prompt ?? 0) + inCache(moved) < (before.prompt ?? 0) + inCache(before)
  const latest = (name: keyof BilledPass | 'reasoning' | 'total') =>
    after[name] || (before[name] ?? after[name] ?? null)
  return {
    ...moved,
    ...(hasShrunk && { prompt: latest('prompt'), cached: latest('cached'), written: latest('written') }),
    writtenForHour: latest('writtenForHour'),
    writtenFor12Hours: latest('writtenFor12Hours'),
    output: latest('output'),
    reasoning: latest('reasoning'),
    // An earlier total does not include a later output count.
    total: after.output ? after.total : latest('total'),
    cacheBeside: after.prompt === null ? before.cacheBeside : after.cacheBeside,
  }
}

/** A total may exceed its parts by this many tokens because of rounding or a stop token. */
const TOTAL_TOLERANCE = 2

function sumPrompt(usage: Usage): number | null {
  const { prompt, output, total, cacheBeside } = usage
  if (prompt === null) return null
  const whole = prompt + inCache(usage)
  const isBeside = cacheBeside || prompt < inCache(usage) || total === whole + (output ?? 0)
  // A prompt always has tokens, so 0 means that they were not counted.
  return (isBeside ? whole : prompt) || null
}

/** Normalizes the counts. Some servers count reasoning separately from the output, or only in the total. */
export function sumUsage(usage: Usage): BilledPass & Pick<Usage, 'reasoning'> {
  const { output, reasoning, total, cacheBeside, ...ofPrompt } = usage
  const prompt = sumPrompt(usage)
  const known = prompt === null ? { prompt, cached: null, written: null } : { ...ofPrompt, prompt }
  const rest = prompt !== null && total ? total - prompt - (output ?? 0) : 0
  if (reasoning) {
    const isBeside = output !== null && (reasoning > output || rest >= reasoning / 2)
    return { ...known, reasoning, output: isBeside ? output + Math.max(reasoning, rest) : output }
  }
  if (rest <= TOTAL_TOLERANCE) return { ...known, reasoning, output }
  return output ? { ...known, reasoning: rest, output: output + rest } : { ...known, reasoning: null, output: rest }
}

/** An older recording has a stand-in text in place of Gemini's tier. */
const STANDARD_TIER = /^(default|standard|auto|on_demand|\w*unspecified|x+)$/

/** A later frame overrides an earlier one, which may only repeat the tier that was requested. */
export function readServiceTier(holder: JsonObject, answer: Answer): void {
  const given = asText(holder.service_tier ?? holder.serviceTier ?? holder.trafficType)
  const tier = given?.toLowerCase().replace('on_demand_', '')
  if (tier) answer.serviceTier = STANDARD_TIER.test(tier) ? null : tier
}

/** Searches and audio are billed on top of the text tokens' price. */
function hasUnpriced(usage: JsonObject): boolean {
  const details = [usage.prompt_tokens_details, usage.input_tokens_details, usage.completion_tokens_details]
  const counts = [...Object.values(asObject(usage.server_tool_use)), usage.num_search_queries]
  return [...counts, findCount(details, ['audio_tokens'])].some(asAmount)
}

function readCost(usage: JsonObject, answer: Answer): void {
  const ticks = asAmount(usage.cost_in_usd_ticks)
  const stated = asAmount(usage.cost) ?? asAmount(asObject(usage.cost).total_cost) ?? (ticks && ticks / TICKS_PER_USD)
  const upstream = asAmount(asObject(usage.cost_details).upstream_inference_cost)
  // When the user brings their own provider key, the gateway's stated cost is only its fee.
  if (usage.is_byok !== true) answer.costUsd = stated || (answer.costUsd ?? stated)
  else if (upstream) answer.costUsd = (stated ?? 0) + upstream
  else answer.feeUsd = stated ?? 0
}

/** Reads Anthropic's `iterations`: extra model passes such as a compaction, each with its own token counts. */
function readPasses(usage: JsonObject, answer: Answer): void {
  const listed = asList(usage.iterations).map(asObject)
  const further = listed.filter(({ type }) => type !== 'message')
  if (further.length === 0) return
  const own = further.length < listed.length || !answer.usage ? [] : [sumUsage(answer.usage)]
  answer.passes = [...own, ...listed.map((pass) => sumUsage(readCounts(pass, true)))]
  answer.hasUnpriced ||= further.some(({ model }) => asText(model) && model !== answer.model)
}

/** `cacheBeside` means that this API's prompt count excludes the tokens read from or written to the cache. */
export function readUsage(usage: unknown, answer: Answer, cacheBeside = false): void {
  if (!isObject(usage)) return
  const counts = readCounts(usage, cacheBeside)
  answer.usage = answer.usage ? merge(answer.usage, counts) : counts
  readCost(usage, answer)
  readPasses(usage, answer)
  readServiceTier(usage, answer)
  answer.hasUnpriced ||= hasUnpriced(usage)
  updateAnswer(answer, {
    surcharge: [usage.speed, usage.inference_geo].filter((mode) => mode === 'fast' || mode === 'us').join('+') || null,
    promptEvalMs: inMs(asAmount(usage.prompt_time), 1000),
    evalMs: inMs(asAmount(usage.completion_time), 1000),
  })
}
