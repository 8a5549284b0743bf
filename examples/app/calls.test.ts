import { observe } from 'inference-budget'
import { expect, test } from 'vitest'
import { chat } from './bot.ts'
import { post, QUESTIONS, steps } from './scenario.ts'

const ask = (question: string) => chat(post(question))

test('the route costs no more than it did', async () => {
  await expect(await observe(ask, { inputs: QUESTIONS, steps, fake: true })).toMatchCallSnapshot()
})
