// What the tests share.
import type { RequestBody } from 'inference-budget'

export const QUESTIONS = ['Where is my order 1042?', 'How do I export my invoices?', 'I forgot my password. What now?']

/** Without these, each step is named after its model. */
export const steps = {
  search: (body: RequestBody) => body.input,
  orders: (body: RequestBody) => body.tools,
  answer: (body: RequestBody) => body.max_tokens === 48,
  guard: (body: RequestBody) => body.max_tokens === 3,
}

export const post = (question: string, origin = 'http://bot'): Request =>
  new Request(`${origin}/chat`, { method: 'POST', body: JSON.stringify({ question }) })
