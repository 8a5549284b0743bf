import { emptyAnswer } from '../protocol/answer.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { TwinInfo } from '../protocol/exchange.ts'
import type { FakeRequest, Script } from '../protocol/fake-answers/script.ts'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { countCached, readPromptText, weighTokens } from '../protocol/prompt/token-estimate.ts'
import { describeFit, timeOutput, timePrompt } from '../result/server-pace.ts'
import { normal, type Random, seeded } from '../support/random.ts'
import { clip, count } from '../support/text.ts'
import type { CheckedProfile, Reply } from './options.ts'
import { chooseContent } from './replies.ts'
import { paced, scoringScript } from './script.ts'

const CHARACTERS_PER_TOKEN = 4
/** A fit covers prompts, and prompts plus answers (`depth`), of up to this many times its longest prompt. */
const FIT_MARGIN = { prompt: 1.1, depth: 1.3 }

export const countByCharacters = (dialect: Dialect, { body }: FakeRequest): number =>
  Math.ceil(JSON.stringify(dialect.prompt(body).filter(Boolean)).length / CHARACTERS_PER_TOKEN)

function countShared(a: string, b: string): number {
  let shared = 0
  while (shared < a.length && a[shared] === b[shared]) shared++
  return shared
}

/** A server's prompt cache, which evicts the least recently used prompt. */
class PromptCache {
  #texts: string[] = []
  #size: number

  constructor(size: number) {
    this.#size = size
  }

  /** Caches a prompt with its answer. Returns how much of it was already cached, or `null` if the cache was empty. */
  use(prompt: string, answer: string): number | null {
    const lengths = this.#texts.map((text) => countShared(prompt, text))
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
  #caches = new Map<string, PromptCache>()

  constructor(profile: CheckedProfile, replies: readonly Reply[]) {
    this.#profile = profile
    this.#replies = replies
    this.#random = seeded(profile.seed ?? 1)
  }

  #cacheOf(model: string, loaded: boolean): PromptCache {
    const { slots = 1, cachedPrompts = slots } = this.#profile
    const cache = (loaded && this.#caches.get(canonicalModel(model))) || new PromptCache(cachedPrompts)
    this.#caches.set(canonicalModel(model), cache)
    return cache
  }

  #countPrompt(dialect: Dialect, asking: FakeRequest, loaded: boolean, answer: string) {
    const { tokens: weights, prefixCache } = this.#profile
    const prompt = readPromptText(dialect.prompt(asking.body))
    const promptTokens = weights ? weighTokens(prompt, weights) : countByCharacters(dialect, asking)
    if (!prefixCache) return { promptTokens, cachedTokens: null }
    const shared = this.#cacheOf(asking.model, loaded).use(prompt.text, answer)
    const isMiss = shared === null || asking.body.cache_prompt === false
    return { promptTokens, cachedTokens: isMiss ? 0 : countCached(prompt, promptTokens, shared, weights) }
  }

  script(dialect: Dialect, asking: FakeRequest, { loaded, streams }: ServerState): Script {
    const profile = this.#profile
    const { jitter = 0, sharing = 0, loadMs = 0 } = profile
    const { tokens, isCut } = chooseContent(this.#replies, dialect, asking)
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
      evalMs: vary(timeOutput(profile, counts.promptTokens, tokens.length)),
    }
    return paced(answer, tokens)
  }

  /** Answers an embedding or rerank call. A fitted profile describes only the generating model, so it adds no delay. */
  scoring(dialect: Dialect, asking: FakeRequest): Script {
    const tokens = countByCharacters(dialect, asking)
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
