import { emptyAnswer } from '../protocol/answer.ts'
import { PromptCache, splitTokens } from '../protocol/costs/prompt-cache.ts'
import { readPrompt } from '../protocol/costs/read-prompt.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { TwinInfo } from '../protocol/exchange.ts'
import type { FakeRequest, Script } from '../protocol/fake-answers/script.ts'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { countSharedCharacters } from '../protocol/prompt/shared-text.ts'
import { countCached, readPromptText, weighTokens } from '../protocol/prompt/token-estimate.ts'
import { describeFit, timeOutput, timePrompt } from '../result/server-pace.ts'
import { normal, type Random, seeded } from '../support/random.ts'
import { clip, count } from '../support/text.ts'
import type { CheckedProfile, Reply } from './options.ts'
import { chooseContent } from './replies.ts'
import { paced, scoringScript } from './script.ts'

/** A fit covers prompts, and prompts plus answers (`depth`), of up to this many times its longest prompt. */
const FIT_MARGIN = { prompt: 1.1, depth: 1.3 }

const MAX_CACHED_CHARACTERS = 50_000_000

export const estimatePromptTokens = (dialect: Dialect, { model, body }: FakeRequest): number =>
  readPrompt(dialect, model, body).tokens

/** The cache of a local server's profile, which has room for a few prompts and evicts the least recently used. */
class SlotCache {
  #texts: string[] = []
  #size: number

  constructor(size: number) {
    this.#size = size
  }

  /** Caches a prompt with its answer. Returns how much of it was already cached, or `null` if the cache was empty. */
  use(prompt: string, answer: string): number | null {
    const lengths = this.#texts.map((text) => countSharedCharacters(prompt, text))
    const shared = Math.max(0, ...lengths)
    const best = lengths.lastIndexOf(shared)
    // A prompt that shares at least half of a cached one replaces it.
    if (best >= 0 && 2 * shared >= (this.#texts[best]?.length ?? 0)) this.#texts.splice(best, 1)
    this.#texts = [...this.#texts, `${prompt}\n${answer}`].slice(-this.#size)
    return best < 0 ? null : shared
  }
}

interface ServerState {
  /** Whether the model was already loaded when the call arrived. */
  loaded: boolean
  /** The number of calls being served, including this one. */
  streams: number
}

/** Simulates a server that has a given profile. It chooses each answer's text, token counts and timing. */
export class SimulatedServer {
  #profile: CheckedProfile
  #replies: readonly Reply[]
  #random: Random
  #providerCache = new PromptCache(MAX_CACHED_CHARACTERS)
  #caches = new Map<string, SlotCache>()

  constructor(profile: CheckedProfile, replies: readonly Reply[]) {
    this.#profile = profile
    this.#replies = replies
    this.#random = seeded(profile.seed ?? 1)
  }

  #cacheOf(model: string, loaded: boolean): SlotCache {
    const { slots = 1, cachedPrompts = slots } = this.#profile
    const cache = (loaded && this.#caches.get(canonicalModel(model))) || new SlotCache(cachedPrompts)
    this.#caches.set(canonicalModel(model), cache)
    return cache
  }

  #countPrompt(dialect: Dialect, asking: FakeRequest, loaded: boolean, answer: string) {
    const { tokens: weights, prefixCache, fit, briefMs } = this.#profile
    const estimated = readPrompt(dialect, asking.model, asking.body)
    if (prefixCache && !fit && !weights && (briefMs || estimated.rules.family !== 'local')) {
      const { read, written } = splitTokens(estimated, { own: this.#providerCache.lookUp(estimated) })
      this.#providerCache.store(estimated, { answer })
      return { promptTokens: estimated.tokens, cachedTokens: read, cacheWriteTokens: written || null }
    }
    const prompt = readPromptText(dialect.prompt(asking.body))
    const promptTokens = weights ? weighTokens(prompt, weights) : estimated.tokens
    if (!prefixCache) return { promptTokens, cachedTokens: null }
    const shared = this.#cacheOf(asking.model, loaded).use(prompt.text, answer)
    const isMiss = shared === null || asking.body.cache_prompt === false
    return { promptTokens, cachedTokens: isMiss ? 0 : countCached(prompt, promptTokens, shared, weights) }
  }

  script(dialect: Dialect, asking: FakeRequest, { loaded, streams }: ServerState): Script {
    const profile = this.#profile
    const { jitter = 0, sharing = 0, loadMs = 0, briefMs } = profile
    const { tokens, isCut } = chooseContent(this.#replies, dialect, asking, briefMs !== undefined)
    const counts = this.#countPrompt(
      dialect,
      asking,
      loaded,
      profile.prefixCache ? tokens.map(({ text }) => text).join('') : '',
    )
    const vary = (ms: number) => ms * (1 + sharing * (streams - 1)) * Math.exp(jitter * normal(this.#random))
    const answer = {
      ...emptyAnswer(),
      ...counts,
      done: true,
      finishReason: isCut ? 'length' : 'stop',
      outputTokens: tokens.length,
      loadMs: loaded ? 0 : loadMs,
      promptEvalMs: vary(timePrompt(profile, counts.promptTokens, counts.cachedTokens ?? 0)),
      evalMs: briefMs ?? vary(timeOutput(profile, counts.promptTokens, tokens.length)),
    }
    return paced(answer, tokens)
  }

  /** Answers an embedding or rerank call. A fitted profile describes only the generating model, so it adds no delay. */
  scoring(dialect: Dialect, asking: FakeRequest): Script {
    const tokens = estimatePromptTokens(dialect, asking)
    const { promptTokPerSec = Infinity, fit } = this.#profile
    return scoringScript(tokens, fit ? 0 : (1000 * tokens) / promptTokPerSec)
  }

  /** For a fitted profile, describes the conditions of the fit, and why this call lies outside them if it does. */
  describeTwin({ model }: FakeRequest, { promptTokens, outputTokens }: Script): TwinInfo | undefined {
    const { fit } = this.#profile
    if (!fit) return undefined
    const [prompt, depth] = [promptTokens ?? 0, (promptTokens ?? 0) + (outputTokens ?? 0)]
    const longest = `and the longest that was fitted had ${count(fit.promptTokens, 'token')}`
    const reasons = [
      !isSameModel(model, fit.model) && `the model was ${clip(model, 100)}, and ${clip(fit.model, 100)} was fitted`,
      prompt > FIT_MARGIN.prompt * fit.promptTokens && `a prompt had ${count(prompt, 'token')}, ${longest}`,
      depth > FIT_MARGIN.depth * fit.promptTokens &&
        `a prompt with its answer had ${count(depth, 'token')}, ${longest}`,
    ]
    return { fit: clip(describeFit(fit), 400), outside: reasons.find(Boolean) || undefined }
  }
}
