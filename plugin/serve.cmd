@echo off
rem The Windows version of `serve`, which has the comments.
setlocal
set "venv=%~dp0.venv"
set "CHRONICLE_PLUGIN=%~1"
rem Windows would otherwise prefer a program in the working folder, which may be a stranger's repository.
set NoDefaultCurrentDirectoryInExePath=1

if "%~1"=="codex" cd /d "%USERPROFILE%"

set "installed="
if not exist "%venv%\Scripts\chronicle.exe" (
  for /f "tokens=1,2 delims=. " %%a in ('chronicle --version 2^>nul ^<nul') do (
    if "%%a %%b"=="chronicle-mcp-server 2" set installed=yes
  )
)
if defined installed (
  rmdir /s /q "%venv%" 2>nul
  chronicle serve
  exit /b
)

for %%p in (chronicle.exe) do if not "%%~$PATH:p"=="" mkdir "%venv%" 2>nul
if not exist "%venv%\Scripts\python.exe" uv venv --quiet --directory "%~dp0.." --allow-existing "%venv%" <nul >&2
uv pip install --quiet --directory "%~dp0.." --python "%venv%" --editable . <nul >&2

if exist "%venv%\Scripts\chronicle.exe" (
  "%venv%\Scripts\chronicle.exe" serve
  exit /b
)
echo Chronicle's plugin needs uv, and the network for its first start. Or run: pipx install "%~dp0.." >&2
exit /b 1
