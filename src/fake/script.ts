import { type Answer, emptyAnswer } from '../protocol/answer.ts'
import type { Script } from '../protocol/fake-answers/script.ts'
import type { SavedCall } from './config.ts'
import { type AnswerContent, listFiller } from './replies.ts'

/** Schedules one chunk for each token, spaced so that a client measures the rate that the answer reports. */
export function paced(
  answer: Answer,
  tokens: AnswerContent['tokens'] = listFiller(Math.floor(answer.outputTokens ?? 0)),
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

export function scriptOfSavedCall({ answer, final, exchange }: SavedCall): Script | undefined {
  if (!answer) return undefined
  return exchange ? { ...answer, endMs: exchange.endMs } : { ...paced(answer), final }
}

/** The instant answer to one of the package's own warm-up calls. */
export const warmUpScript = (loadMs: number | null): Script => ({
  ...paced({ ...emptyAnswer(), done: true, finishReason: 'length', promptTokens: 1, outputTokens: 1 }),
  loadMs,
})

/** The answer to an embedding or rerank call. */
export const scoringScript = (promptTokens: number, endMs = 0): Script => ({ ...emptyAnswer(), promptTokens, endMs })
