import { type Answer, emptyAnswer } from '../protocol/answer.ts'
import type { Script } from '../protocol/fake-answers/script.ts'
import type { Stock } from './config.ts'
import { listFiller, type Said } from './replies.ts'

/** One chunk a token, spaced so that the client's rate comes out as the server's. */
export function paced(
  answer: Answer,
  tokens: Said['tokens'] = listFiller(Math.floor(answer.outputTokens ?? 0)),
): Script {
  const { loadMs, promptEvalMs, evalMs } = answer
  const firstMs = (loadMs ?? 0) + (promptEvalMs ?? 0)
  const outputs = tokens.map((token, i) => ({
    ...token,
    atMs: firstMs + (i * (evalMs ?? 0)) / tokens.length,
    reasoning: false,
  }))
  return { ...answer, outputs, endMs: firstMs + (evalMs ?? 0) }
}

export function scriptOfStock({ answer, final, exchange }: Stock): Script | undefined {
  if (!answer) return undefined
  return exchange ? { ...answer, endMs: exchange.endMs } : { ...paced(answer), final }
}

/** For our own warm-ups, which use up no stock and take no time. */
export const warmUpScript = (loadMs: number | null): Script => ({
  ...paced({ ...emptyAnswer(), done: true, finishReason: 'length', promptTokens: 1, outputTokens: 1 }),
  loadMs,
})

/** For embeddings and rerank. */
export const scoringScript = (promptTokens: number, endMs = 0): Script => ({ ...emptyAnswer(), promptTokens, endMs })
