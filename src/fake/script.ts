import { type Answer, emptyAnswer, type Output } from '../protocol/answer.ts'
import type { Script } from '../protocol/script.ts'
import { normal, type Random } from '../support/random.ts'
import type { Stock } from './config.ts'
import type { CheckedFake } from './options.ts'

const WORDS = 'This answer comes from the fake daemon and means nothing at all.'.split(' ')

/** More tokens than any model writes. A larger count would only exhaust the memory. */
const MOST_CHUNKS = 200_000

/** One chunk a token, spaced so that the client's rate comes out as the server's. */
function paced(answer: Answer): Script {
  const { loadMs, promptEvalMs, evalMs, outputTokens } = answer
  const firstMs = (loadMs ?? 0) + (promptEvalMs ?? 0)
  const n = Math.min(MOST_CHUNKS, Math.floor(outputTokens ?? 0))
  const outputs = Array.from(
    { length: n },
    (_, i): Output => ({
      atMs: firstMs + (i * (evalMs ?? 0)) / n,
      text: `${WORDS[i % WORDS.length]} `,
      reasoning: false,
    }),
  )
  return { ...answer, outputs, endMs: firstMs + (evalMs ?? 0) }
}

export function scriptOfStock({ answer, final, exchange }: Stock): Script | undefined {
  if (!answer) return undefined
  return exchange ? { ...answer, endMs: exchange.endMs } : { ...paced(answer), final }
}

interface Asked {
  promptTokens: number
  maxTokens: number
  loaded: boolean
}

export function scriptOfProfile(
  profile: NonNullable<CheckedFake['profile']>,
  { promptTokens, maxTokens, loaded }: Asked,
  random: Random,
): Script {
  const vary = (value: number) => value * Math.exp((profile.jitter ?? 0) * normal(random))
  const script = paced({
    ...emptyAnswer(),
    done: true,
    finishReason: 'length',
    promptTokens,
    outputTokens: maxTokens,
    loadMs: loaded ? 0 : (profile.loadMs ?? 0),
    promptEvalMs: vary(profile.ttftMs),
    evalMs: vary((maxTokens * 1000) / profile.tokPerSec),
  })
  return { ...script, serverTotalMs: script.endMs }
}

/** For our own warm-ups, which use up no stock and take no time. */
export const warmUpScript = (loadMs: number | null): Script => ({
  ...paced({ ...emptyAnswer(), done: true, finishReason: 'length', promptTokens: 1, outputTokens: 1 }),
  loadMs,
})

/** For embeddings and rerank, which take no time. */
export const scoringScript = (promptTokens: number): Script => ({ ...emptyAnswer(), promptTokens, endMs: 0 })
