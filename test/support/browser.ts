/** The Chromium on the PATH, without the calls that it makes to its makers. */
import { chromium } from 'playwright-core';
import { findProgram } from './programs.js';

export function launchBrowser() {
  const executablePath = findProgram('chromium');
  if (executablePath === undefined) throw new Error('chromium is not on the PATH');
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--no-proxy-server'];
  return chromium.launch({ executablePath, args });
}

export async function signIn(page, key) {
  await page.getByLabel('Key').fill(key);
  await page.keyboard.press('Enter');
}
