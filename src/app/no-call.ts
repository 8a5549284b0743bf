import type { AppRun } from '../result/run.ts'
import { listRoutes } from '../result/warnings/notices.ts'
import { plain } from '../support/text.ts'

const NO_CALL = `The function made no model call that could be seen. What is watched: POST requests to a model's route through fetch, undici, node:http or node:https, made before the function's promise settles and its Response ends.
A client keeps the fetch that it finds when it is constructed, so where that is a mock, the tap must be there first: use the inferenceBudget() plugin in Vitest, or add 'inference-budget/jest' to setupFilesAfterEnv in Jest. Calls in another process or thread cannot be seen.`

export const NO_MEASURED_CALL =
  'The function called the model while warming up, and in no measured run. If it caches its answers, clear the cache inside the function.'

export function explainNoCall({ unseen = [], outside = [], unread, error }: AppRun): string {
  const none = 'The function made no model call that could be seen.'
  if (unseen.length > 0) return plain(`${none} It called only what cannot be measured: ${listRoutes(unseen)}.`)
  if (outside.length > 0)
    return plain(
      `${none} Other code in this process called ${listRoutes(outside)}. If that is the app, pass scope: 'process'.`,
    )
  if (unread) return `${none} It returned a stream that was not read: pass consume: true.`
  return error ? `${none} ${error.message}` : NO_CALL
}
