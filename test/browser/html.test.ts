import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chromium } from 'playwright-core'
import { afterAll, expect, test } from 'vitest'
import { htmlReport } from '../../src/report/html/page.ts'
import { appResult } from '../support/apps.ts'
import { APP_ENTRIES, ENTRIES, HOSTILE_ENTRIES, RANKING_ENTRY } from '../support/entries.ts'
import { scratchFile } from '../support/files.ts'
import { times } from '../support/results.ts'
import { TREND_ENTRIES } from '../support/trends.ts'

const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim()
const browser = await chromium.launch({ executablePath })
afterAll(() => browser.close())

const cheapApp = appResult(
  times(5, (i) => ({ calls: [{ step: 'big', at: 0, ms: 90, promptTokens: 295 + 5 * i }] })),
  { prices: { big: { input: 1, output: 0 } } },
)

const PAGES = {
  ...Object.fromEntries(Object.entries({ ...ENTRIES, ...APP_ENTRIES }).map(([name, entry]) => [name, [entry]])),
  ranking: [RANKING_ENTRY],
  hostile: HOSTILE_ENTRIES,
  trend: TREND_ENTRIES,
  suite: Object.values({ ...ENTRIES, ...APP_ENTRIES }),
  cheap: [
    {
      ...APP_ENTRIES.app,
      subject: cheapApp,
      checks: [{ state: 'pass', text: 'cost', line: { metric: 'runCostUsd', value: 0.0004 } }],
    },
  ],
}
const SCREENS = { desktop: { width: 1100, colorScheme: 'light' }, phone: { width: 375, colorScheme: 'dark' } }

/** The labels along an axis that run into the next one. */
const findCollisions = (labels) =>
  labels
    .filter((label, i) => {
      const [own, next] = [label, labels[i + 1]].map((some) => some?.getBoundingClientRect())
      return (
        next?.top === own.top &&
        next.left > own.left &&
        next.left < own.right + 2 &&
        label.parentNode === labels[i + 1].parentNode
      )
    })
    .map(({ textContent }) => textContent)

test.each(Object.keys(PAGES).flatMap((name) => Object.keys(SCREENS).map((screen) => [name, screen])))(
  'the %s report opens on a %s with no network, no error and no sideways scroll',
  async (name, screen) => {
    const { width, colorScheme } = SCREENS[screen]
    const url = pathToFileURL(scratchFile(htmlReport(PAGES[name]), 'report.html')).href
    const page = await browser.newPage({ viewport: { width, height: 600 }, colorScheme, offline: true })
    const trouble = []
    page.on('console', (message) => trouble.push(message.text()))
    page.on('pageerror', (error) => trouble.push(error.message))
    page.on('dialog', (dialog) => trouble.push(dialog.message()))
    page.on('request', (request) => request.url() !== url && trouble.push(request.url()))
    await page.goto(url)

    expect(trouble).toEqual([])
    expect(await page.locator('svg circle, svg rect').count()).toBeGreaterThan(3)
    // A sweep labels each of its values, however many they are.
    if (name !== 'hostile')
      expect(await page.locator('svg text[text-anchor=middle]').evaluateAll(findCollisions)).toEqual([])
    expect(await page.locator('script, a:not([href^="#test-"]), img').count()).toBe(0)
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width)
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe(
      colorScheme === 'dark' ? 'rgb(14, 17, 22)' : 'rgb(246, 247, 249)',
    )
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${screen}.png`), fullPage: true })
    await page.close()
  },
)
