import { expect as baseExpect, test } from '@playwright/test'
import { observe, startRelay } from 'inference-budget'
import { matchers } from 'inference-budget/matchers'
import { QUESTIONS } from '../shop.ts'
import { RELAY_PORT } from './playwright.config.ts'

const expect = baseExpect.extend(matchers)

test('the chat page costs no more than it did', async ({ page }, { title }) => {
  await using relay = await startRelay({ port: RELAY_PORT })

  async function ask(question: string) {
    await page.goto('/')
    await page.getByLabel('Question').fill(question)
    await page.keyboard.press('Enter')
    await page.getByText('It left on Monday.').waitFor()
  }

  const result = await observe(ask, { inputs: QUESTIONS, relay, fake: { replies: [{ text: 'It left on Monday.' }] } })
  await expect(result).toMatchCallSnapshot({ file: `${import.meta.dirname}/__calls__/chat.json`, name: title })
})
