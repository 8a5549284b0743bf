import { expect, test } from 'vitest'
import { scrub } from '../../src/protocol/privacy/scrub.ts'

/** The frame that a recording keeps of a made-up, unstreamed answer. */
function record(path, answer, keepText = false) {
  const exchange = {
    path,
    streamed: false,
    status: 200,
    contentType: 'application/json',
    startMs: 0,
    endMs: 1,
    lagMs: 0,
  }
  const { reads } = scrub({ ...exchange, reads: [[1, JSON.stringify(answer)]] }, undefined, keepText)
  return JSON.parse(reads[0][1])
}

const LOGPROBS = [{ token: 'flu', logprob: -0.25, bytes: [102, 108, 117], top_logprobs: [] }]
const CHAT = { choices: [{ message: { content: 'flu' }, logprobs: { content: LOGPROBS }, finish_reason: 'stop' }] }

test('a recording keeps no logprobs, which give away the tokens of the answer', () => {
  expect(record('/v1/chat/completions', CHAT).choices[0].logprobs).toBeNull()
  expect(record('/api/generate', { response: 'flu', logprobs: LOGPROBS, done: true }).logprobs).toEqual([])
  const candidates = [{ logprobsResult: { chosenCandidates: [{ tokenId: 4711, logProbability: -0.25 }] } }]
  expect(record('/v1beta/models/m:generateContent', { candidates }).candidates).toEqual([{ logprobsResult: null }])
})

test("a recording keeps none of the app's metadata, whose keys and numbers may be private too", () => {
  const answer = { object: 'response', metadata: { 'patient Zoë': 1970, id: 'u-17' }, user: 'zoe', output: [] }
  expect(record('/v1/responses', answer)).toEqual({ object: 'response', metadata: null, user: null, output: [] })
})

test('a recording that keeps text keeps logprobs, which the app may read', () => {
  expect(record('/v1/chat/completions', CHAT, true)).toEqual(CHAT)
})
